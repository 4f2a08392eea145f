"""backtesting.py."""

from finazsm.adapters.entry import Builtin, Limit
from finazsm.trading.contract import BothLevels

ADAPTERS: dict[str, Builtin] = {
    "BACKTESTING_PY": Builtin(
        "peers.backtesting_py.adapter:BacktestingPy",
        "backtesting.py",
        "backtesting.py",
        needs="backtesting",
        package="backtesting",
        aliases=("backtesting",),
        cannot=(Limit("portfolio", "backtesting.py runs one asset at a time, with no shared cash."),),
        both_levels=BothLevels.STOP_FIRST,
        races=True,
        asides=(
            Limit(
                "", "backtesting.py is handed its signals ready-made. Code written from its docs is slower."
            ),
        ),
    )
}
