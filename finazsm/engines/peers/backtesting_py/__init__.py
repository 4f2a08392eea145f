"""backtesting.py, tuned and as its own docs use it."""

from dataclasses import replace

from finazsm.engines.capabilities import ENTRIES, EVERY_FEATURE, PORTFOLIO, PRICED_EXITS, Limit
from finazsm.engines.description import TUNED, USUAL, Builtin, Cost, Default
from finazsm.trading.contract import BothLevels

_DEFAULTS = (
    Default(
        ("first bar",),
        "The strategy never sees that bar",
        "`next` is first called a bar after every indicator has a value. The adapter gives it the first "
        "bar twice.",
    ),
    Default(
        ("flip", "entry that reverses"),
        "The reversal is two fills",
        "It records the end of one trade and the start of another. The adapter joins them.",
    ),
    Default(
        ("short of cash",),
        "The order is refused",
        "The broker cancels an order that the margin does not cover. The adapter gives it ample cash.",
    ),
    Default(
        ("equity below zero",),
        "It is closed out at that close",
        "It closes every trade and ends the run. Ample cash prevents that.",
    ),
    Default(
        ("flip on a gap",),
        "The old stop fills as well as the flip",
        "A trade's `sl` goes ahead of other orders. The adapter removes it before a flip.",
    ),
    Default(
        ("re-entry",),
        "It buys again at once",
        "Nothing holds a strategy back after a stop. The order manager decides nothing in that bar.",
    ),
    Default(
        ("trailing stop",),
        "It trails the closes",
        "That is `lib.TrailingStrategy`, whose distance is a number of ATRs. The adapter sets `sl` at "
        "each close.",
    ),
    Default(
        ("life of an entry",),
        "The order waits until it is reached",
        "Orders never expire. The adapter cancels one after a bar.",
    ),
    Default(
        ("two entries",),
        "Both fill",
        "No order cancels another. The adapter patches that in.",
    ),
    Default(
        (),
        "An order whose `sl` or `tp` is past the close raises an error",
        "The adapter sets such levels once the order is placed.",
    ),
)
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
    initials="BPY",
    defaults=_DEFAULTS,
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
