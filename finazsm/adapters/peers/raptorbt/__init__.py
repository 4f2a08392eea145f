"""raptorbt."""

from finazsm.adapters.entry import SINGLE as SINGLE
from finazsm.adapters.entry import STAGED as STAGED
from finazsm.adapters.entry import Builtin
from finazsm.adapters.entry import Kind as Kind
from finazsm.trading.contract import BothLevels as BothLevels

ADAPTERS: dict[str, Builtin] = {}
