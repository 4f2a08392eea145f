"""backtrader, tuned and as its own docs use it."""

from dataclasses import replace

from finazsm.engines.capabilities import EVERY_FEATURE, Limit
from finazsm.engines.description import TUNED, USUAL, Builtin, Cost, Default
from finazsm.trading.contract import BothLevels

_DEFAULTS = (
    Default(
        ("share of cash",),
        "It sizes from the deciding close",
        "`order_target_percent` divides by the close. The adapter sizes at the open, with `cheat_on_open`.",
    ),
    Default(
        ("short of cash",),
        "The order is refused",
        "The broker refuses an order that the cash does not cover. The adapter gives it ample cash.",
    ),
    Default(
        ("equity below zero",),
        "It cannot buy back, and stays short",
        "The broker refuses that order too.",
    ),
    Default(
        ("entry bar", "entry past the stop"),
        "The stop is live only from the next bar",
        "The legs of `buy_bracket` wake a bar after the entry. The adapter sends a market order, and a "
        "`Stop` and a `Limit` joined with `oco`.",
    ),
    Default(
        ("exit against a stop",),
        "Both fill, so it ends up short",
        "Closing a position leaves its bracket's legs alive. The adapter cancels them first.",
    ),
    Default(
        ("flip on a gap",),
        "The old stop fills as well as the flip",
        "So does reversing it.",
    ),
    Default(
        ("re-entry",),
        "It buys again at once",
        "Nothing holds a strategy back after a stop. The order manager decides nothing in that bar.",
    ),
    Default(
        ("trailing stop",),
        "It trails the closes",
        "That is `StopTrail`. The adapter sends a `Stop` anew at each close.",
    ),
    Default(
        ("life of an entry",),
        "The order waits until it is reached",
        "An order has no `valid` time. The adapter cancels it after a bar.",
    ),
    Default(
        ("two entries",),
        "Both fill",
        "The adapter joins them with `oco`.",
    ),
)
_TUNED = Builtin(
    "peers.backtrader.adapter:Backtrader",
    "backtrader",
    "backtrader",
    needs="backtrader",
    package="backtrader",
    extra="backtrader",
    both_levels=BothLevels.STOP_FIRST,
    can=EVERY_FEATURE,
    cost=Cost(startup_s=0.8, run_ns=60_000, base_mib=130, bar_bytes=700),
    races=True,
    form=TUNED,
    initials="BTR",
    defaults=_DEFAULTS,
)
ADAPTERS: dict[str, Builtin] = {
    "BACKTRADER": _TUNED,
    "BACKTRADER_USUAL": replace(
        _TUNED,
        form=USUAL,
        target="peers.backtrader.usual:Usual",
        about="PandasData and a default Cerebro",
        can=EVERY_FEATURE - {"own_dates"},
        limits=(
            Limit(
                "own_dates",
                "Only backtrader's tuned form runs assets that have their own dates.",
            ),
        ),
        cost=Cost(startup_s=1.0, run_ns=130_000, base_mib=170, bar_bytes=900),
    ),
}
