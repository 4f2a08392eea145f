"""bt. See docs/peers.md."""

from finazsm.engines.capabilities import ENTRIES, EVERY_FEATURE, EXITS, PRICED_EXITS, Limit
from finazsm.engines.description import NO_SUCH_ORDER, Builtin, Cost, Default, Stated

_AT_A_LEVEL = EXITS | PRICED_EXITS | ENTRIES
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
        cost=Cost(startup_s=2.0, run_ns=20_000, base_mib=250, bar_bytes=400),
        races=True,
        stated=(Stated(_AT_A_LEVEL, NO_SUCH_ORDER),),
    )
}
