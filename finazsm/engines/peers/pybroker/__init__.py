"""PyBroker. See docs/peers.md."""

from finazsm.engines.capabilities import ENTRIES, EVERY_FEATURE, EXITS, PRICED_EXITS, Limit
from finazsm.engines.description import Builtin, Cost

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
        cost=Cost(startup_s=2.5, run_ns=60_000, base_mib=300, bar_bytes=2000),
        races=True,
    )
}
