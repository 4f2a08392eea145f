"""bt. See docs/engines/peers.md."""

from finazsm.engines.capabilities import ENTRIES, EVERY_FEATURE, EXITS, PRICED_EXITS, Limit
from finazsm.engines.description import NO_SUCH_ORDER, Builtin, Cost, Default, Stated

_AT_A_LEVEL = EXITS | PRICED_EXITS | ENTRIES
_DEFAULTS = (
    Default(
        ("market order",),
        "It buys at the deciding close",
        "It trades at its one price for the date, which is usually the close. The adapter gives it the "
        "opens, and sends each order a bar late.",
    ),
    Default(
        ("equity below zero",),
        "It is closed out at that close",
        "It declares bankruptcy, and runs no more algos. The adapter gives it ample capital.",
    ),
    Default(
        (),
        "`Rebalance` trades back to its weights at every date on which it runs",
        "The adapter uses `transact`, so a position stays as it is.",
    ),
    Default(
        (),
        "A missing price of something that it holds raises an error",
        "The adapter repeats the last price.",
    ),
)
ADAPTERS: dict[str, Builtin] = {
    "BT": Builtin(
        "peers.bt.adapter:Bt",
        "bt",
        "bt, with an algo that transacts",
        needs="bt",
        package="bt",
        extra="bt",
        can=EVERY_FEATURE - _AT_A_LEVEL,
        limits=(
            Limit(
                "|".join(sorted(_AT_A_LEVEL)),
                "bt has one price for each bar and no order that waits for a level, so it has no stops, "
                "targets, or stop and limit entries.",
            ),
        ),
        cost=Cost(startup_s=2.0, run_ns=20_000, base_mib=230, bar_bytes=400),
        races=True,
        defaults=_DEFAULTS,
        stated=(Stated(_AT_A_LEVEL, NO_SUCH_ORDER),),
    )
}
