"""FUSED: indicators, signals and broker in one compiled pass."""

from finazsm.adapters.entry import SINGLE as SINGLE
from finazsm.adapters.entry import STAGED as STAGED
from finazsm.adapters.entry import Builtin
from finazsm.adapters.entry import Kind as Kind
from finazsm.trading.contract import BothLevels as BothLevels

ADAPTERS: dict[str, Builtin] = {
    "FUSED": Builtin(
        "fused.adapter:Fused",
        "FUSED",
        "one compiled pass from bars to fills",
        needs="numba",
        package="numba",
        races=True,
        own=True,
    )
}
