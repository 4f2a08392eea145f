"""FUSED: indicators, signals and broker in one compiled pass. See docs/engines/fused.md."""

from finazsm.engines.capabilities import ACROSS_ASSETS, CALENDAR, COLUMNS, EVERY_FEATURE, Limit
from finazsm.engines.description import ONLINE, Builtin, Cost

NO_CONTINUE = (
    "FUSED works out the calendar, other columns and other assets' lines beforehand, on the whole series, "
    "so it cannot continue a run that reads them."
)
ADAPTERS: dict[str, Builtin] = {
    "FUSED": Builtin(
        "fused.adapter:Fused",
        "FUSED",
        "one compiled pass from bars to fills",
        modes=ONLINE,
        needs="llvmlite",
        package="llvmlite",
        can=EVERY_FEATURE,
        limits=(
            Limit(f"APPEND_CONTINUE {'|'.join(sorted(CALENDAR | COLUMNS | ACROSS_ASSETS))}", NO_CONTINUE),
        ),
        cost=Cost(startup_s=0.24, run_ns=6, base_mib=200, bar_bytes=4, first_call_s=0.03, sweep_ns=1),
        races=True,
        own=True,
    )
}
