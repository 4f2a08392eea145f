"""backtesting.py, tuned and as its own docs use it."""

from dataclasses import replace

from finazsm.engines.capabilities import ENTRIES, EVERY_FEATURE, PORTFOLIO, PRICED_EXITS, Limit
from finazsm.engines.description import TUNED, USUAL, Builtin, Cost
from finazsm.trading.contract import BothLevels

_TUNED = Builtin(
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
ADAPTERS: dict[str, Builtin] = {
    "BACKTESTING_PY": _TUNED,
    "BACKTESTING_PY_USUAL": replace(
        _TUNED,
        form=USUAL,
        aliases=(),
        target="peers.backtesting_py.usual:Usual",
        about="Strategy.I, and rules in next()",
        can=_TUNED.can - ENTRIES - PRICED_EXITS - {"resize"},
        limits=(
            *_TUNED.limits,
            Limit(
                "|".join(sorted(ENTRIES | PRICED_EXITS | {"resize"})),
                "backtesting.py needs a patch for stop and limit entries, exits at a formula's price and "
                "resizing, so only its tuned form runs those.",
            ),
        ),
        cost=Cost(startup_s=1.0, run_ns=15_000, base_mib=130, bar_bytes=250),
    ),
}
