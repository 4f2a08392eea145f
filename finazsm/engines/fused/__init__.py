"""FUSED: indicators, signals and broker in one compiled pass. docs/fused.md says how it is put together."""

from finazsm.engines.entry import ONLINE, Builtin

ADAPTERS: dict[str, Builtin] = {
    "FUSED": Builtin(
        "fused.adapter:Fused",
        "FUSED",
        "one compiled pass from bars to fills",
        modes=ONLINE,
        needs="llvmlite",
        package="llvmlite",
        races=True,
        own=True,
    )
}
