"""backtesting.py."""

from finazsm.engines.capabilities import EVERY_FEATURE, PORTFOLIO, Limit
from finazsm.engines.description import TUNED, Builtin, Cost
from finazsm.trading.contract import BothLevels

ADAPTERS: dict[str, Builtin] = {
    "BACKTESTING_PY": Builtin(
        "peers.backtesting_py.adapter:BacktestingPy",
        "backtesting.py",
        "backtesting.py",
        needs="backtesting",
        package="backtesting",
        extra="backtesting",
        aliases=("backtesting",),
        limits=(Limit("portfolio", "backtesting.py runs one asset at a time, with no shared cash."),),
        both_levels=BothLevels.STOP_FIRST,
        can=EVERY_FEATURE - PORTFOLIO - {"own_dates"},
        cost=Cost(startup_s=1.0, run_ns=7000, base_mib=130, bar_bytes=250),
        races=True,
        form=TUNED,
    )
}
