"""finazsm, the referee for backtesting engines.

The names in `__all__` are the whole public Python surface. They load on first use, so that a
sample process pays for nothing it does not run.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"
__all__ = ["Adapter", "BadInput", "Workload", "engine", "run"]

_HOMES = {
    "Adapter": "finazsm.engines.protocol",
    "BadInput": "finazsm.errors",
    "Workload": "finazsm.engines.function_adapter",
    "engine": "finazsm.engines.frames",
    "run": "finazsm.engines.in_process",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'finazsm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
