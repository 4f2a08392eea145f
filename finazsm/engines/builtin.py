"""The table of built-in adapters. Reading it imports no engine."""

from importlib import import_module

from finazsm.engines.capabilities import ALL_INDICATORS, EVERY_FEATURE
from finazsm.engines.description import SINGLE, Builtin, Cost, Kind

#: The modules under finazsm.engines that have a table called ADAPTERS.
ENGINES = (
    "vectorta",
    "fused",
    "peers.nautilus",
    "peers.vectorbt",
    "peers.backtrader",
    "peers.backtesting_py",
    "peers.raptorbt",
    "peers.ml4t",
    "peers.bt",
    "peers.pybroker",
    "peers.pynecore",
    "peers.talib",
)
BUILTINS: dict[str, Builtin] = {
    "ORACLE": Builtin(
        "reference_engines:Oracle",
        "Oracle",
        "plain loops, 50 digits",
        kinds=(Kind.BACKTEST, Kind.INDICATOR),
        can=ALL_INDICATORS | EVERY_FEATURE,
        cost=Cost(startup_s=0.18, run_ns=2000, base_mib=70, bar_bytes=16),
        own=True,
    ),
    "CANONICAL": Builtin(
        "reference_engines:Canonical",
        "Plain NumPy",
        "the contract's indicators in NumPy",
        SINGLE,
        (Kind.INDICATOR,),
        can=ALL_INDICATORS,
        cost=Cost(startup_s=0.18, run_ns=130, base_mib=70, bar_bytes=90),
        own=True,
    ),
}
for module in ENGINES:
    BUILTINS |= import_module(f"finazsm.engines.{module}").ADAPTERS
