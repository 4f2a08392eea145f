"""backtesting.py."""

from finazsm.engines.entry import Builtin, Limit
from finazsm.trading.contract import BothLevels

TUNED = Limit(
    "next_open|same_close", "Here backtesting.py gets ready-made signals. Code from its docs is slower."
)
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
        asides=(TUNED,),
    )
}
