"""finazsm, the referee for backtesting engines.

    backtest(strategy, data)        one backtest's fills, profit and equity, checked against an oracle
    diff(a, b, data)                why two backtests disagree
    compare(a, b, data)             how much faster one engine is, if both did the same work
    race(strategy, data)            one strategy on every installed engine
    regress(adapter, base)          whether a change made an engine slower, or changed its fills
    lookahead(side, data)           whether a fill depends on bars that came after it

Data is a path or a DataFrame. Each answer prints as its command does, and has `to_dict()`. Bad input raises
`BadInput`. To enter an engine of your own, see `engine`, `Workload`, `run` and `Adapter`. It can leave the
strategy language to `signals` or `OrderManager`.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# The whole public surface. Each name loads on first use, so that a sample process pays only for what it runs.
_HOMES = {
    "Adapter": "finazsm.engines.protocol",
    "BadInput": "finazsm.errors",
    "OrderManager": "finazsm.engines.entrant_orders",
    "Workload": "finazsm.engines.function_adapter",
    "engine": "finazsm.engines.frames",
    "run": "finazsm.engines.in_process",
    "signals": "finazsm.engines.entrant_signals",
    **dict.fromkeys(("backtest", "compare", "diff", "lookahead", "race", "regress"), "finazsm.api.functions"),
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'finazsm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
