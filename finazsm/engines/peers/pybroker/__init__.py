"""PyBroker. See docs/engines/peers.md."""

from finazsm.engines.capabilities import ENTRIES, EVERY_FEATURE, EXITS, PRICED_EXITS, Limit
from finazsm.engines.description import NO_SUCH_ORDER, Builtin, Cost, Default, Stated

DEFAULTS = (
    Default(
        ("market order",),
        "It buys at the middle of the next bar",
        "`buy_fill_price` and `sell_fill_price` are `PriceType.MIDDLE` by default. The adapter sets `OPEN`.",
    ),
    Default(
        ("share of cash",),
        "It sizes from the deciding close",
        "`calc_target_shares` uses the close. The adapter sizes the order as it fills, in a slippage model.",
    ),
    Default(
        ("short of cash",),
        "It buys what the cash pays for",
        "It cuts an order down to its buying power. The adapter gives it ample cash.",
    ),
)
_BOTH = ("high nearer", "low nearer", "a tie", "open past the target", "short")
#: With `stop_loss`, `stop_profit`, `stop_trailing_pct` and `buy_limit_price`.
STATED = (
    Stated(("stop, touched",), "A touch triggers the stop, at its level"),
    Stated(("stop, gap",), "It sells at the bar's high"),
    Stated(("target, touched",), "A touch fills the target, at its level"),
    Stated(("target, gap",), "It sells at the bar's low"),
    Stated(("entry bar",), "The stop is live only from the next bar"),
    Stated(("entry past the stop",), "It stays long: the stop was rejected, or set from the fill"),
    Stated(("basis of a level",), "The stop is measured from the fill"),
    Stated(("exit against a stop",), "The stop displaces the market order"),
    Stated(("flip on a gap",), "The old stop fills as well as the flip"),
    Stated(("re-entry",), "It buys again at once"),
    Stated(tuple(f"both levels, {case}" for case in _BOTH), "It takes the stop"),
    Stated(("trailing stop",), "It trails the highs, but not that of the entry bar"),
    Stated(frozenset({"stop_entry"}), NO_SUCH_ORDER),
    Stated(frozenset({"limit_entry"}), "Only one price of the bar, by default its middle, can fill a limit"),
    Stated(PRICED_EXITS, "A level is set only with an entry, and the strategy cannot move it"),
)

ADAPTERS: dict[str, Builtin] = {
    "PYBROKER": Builtin(
        "peers.pybroker.adapter:PyBroker",
        "PyBroker",
        "its Strategy and Portfolio",
        needs="pybroker",
        package="lib-pybroker",
        extra="pybroker",
        aliases=("lib-pybroker",),
        limits=(
            Limit(
                "|".join(sorted(EXITS | PRICED_EXITS)),
                "PyBroker measures a stop or target from the fill, does not test it in the entry bar, and "
                "does not fill it at the open after a gap.",
            ),
            Limit(
                "|".join(sorted(ENTRIES)),
                "PyBroker has no stop entries, and tests a limit against one price of a bar, not its range.",
            ),
            Limit("same_close", "PyBroker fills an order no sooner than the next bar."),
        ),
        can=EVERY_FEATURE - EXITS - PRICED_EXITS - ENTRIES - {"same_close"},
        cost=Cost(startup_s=1.7, run_ns=46_000, base_mib=275, bar_bytes=1700, first_call_s=0.5),
        races=True,
        initials="PYB",
        defaults=DEFAULTS,
        stated=STATED,
    )
}
