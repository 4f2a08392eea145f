"""The table of built-in adapters. Reading it imports no engine."""

from dataclasses import dataclass
from enum import StrEnum

from finazsm.adapters.protocol import WHOLE_RUNS, CacheMode


class Kind(StrEnum):
    """The kinds of work that an adapter may take."""

    BACKTEST = "backtest"  # sweeps and walk-forward too
    INDICATOR = "indicator"  # grids of periods too
    SWEEPS = "indicator sweeps"  # several grids on a budget of cores


@dataclass(frozen=True)
class Builtin:
    target: str  # module:class under finazsm.adapters
    about: str
    modes: frozenset[CacheMode] = WHOLE_RUNS
    kinds: tuple[Kind, ...] = (Kind.BACKTEST,)
    needs: str = ""  # a module that must be importable
    package: str = ""  # what to install for it, the engine itself first


ALL = frozenset(CacheMode)
STAGED = ALL - {CacheMode.APPEND_CONTINUE}
ONLINE = WHOLE_RUNS | {CacheMode.APPEND_CONTINUE}
SINGLE = frozenset({CacheMode.COLD_PROCESS_FULL, CacheMode.WARM_DATA})
COLD = frozenset({CacheMode.COLD_PROCESS_FULL})


def _vta(target: str, about: str, modes: frozenset[CacheMode], kind: Kind) -> Builtin:
    return Builtin(f"vectorta.{target}", about, modes, (kind,), "vector_ta", "vector-ta")


def _nt(target: str, about: str, modes: frozenset[CacheMode], kind: Kind = Kind.BACKTEST) -> Builtin:
    return Builtin(f"nautilus.{target}", about, modes, (kind,), "nautilus_trader", "nautilus_trader")


def _extra(target: str, about: str, package: str) -> Builtin:
    return Builtin(target, about, needs=package, package=package)


BUILTINS = {
    "ORACLE": Builtin("plain:Oracle", "plain loops, 50 digits", kinds=(Kind.BACKTEST, Kind.INDICATOR)),
    "VTA_PIPELINE": _vta("pipeline:Pipeline", "VectorTA and a NumPy ledger", ALL, Kind.BACKTEST),
    "VTA_PIPELINE_SERIAL": _vta("pipeline:Serial", "the same, sweeping on one core", ALL, Kind.BACKTEST),
    "FUSED": _extra("fused:Fused", "one Numba loop from bars to fills", "numba"),
    "NT_FEATURES": _nt("backtest:Features", "Nautilus, fed precomputed indicators", STAGED),
    "NT_ONLINE": _nt("backtest:Online", "Nautilus, indicators updated bar by bar", ONLINE),
    "NT_ONLINE_FULL": _nt("backtest:OnlineFull", "NT_ONLINE with the portfolio analyzer on", SINGLE),
    "NT_ONLINE_STOCK": _nt("backtest:OnlineStock", "NT_ONLINE with no patch at all", SINGLE),
    "NT_FEATURES_CHUNKED": _nt("backtest:FeaturesChunked", "NT_FEATURES, fed in chunks", COLD),
    "NT_ONLINE_CHUNKED": _nt("backtest:OnlineChunked", "NT_ONLINE, fed in chunks", COLD),
    "NT_RUST": _nt("rust:Rust", "Nautilus's Rust engine", WHOLE_RUNS),
    "VECTORBT": Builtin(
        "peers.vectorbt:Vectorbt", "vectorbt", STAGED, needs="vectorbt", package="vectorbt vectorbt-rust"
    ),
    "BACKTRADER": _extra("peers.backtrader:Backtrader", "backtrader", "backtrader"),
    "BACKTESTING_PY": _extra("peers.backtesting_py:BacktestingPy", "backtesting.py", "backtesting"),
    "CANONICAL": Builtin("plain:Canonical", "the contract's indicators in NumPy", SINGLE, (Kind.INDICATOR,)),
    "VTA_SCALAR": _vta("kernels:Scalar", "VectorTA's scalar kernels", SINGLE, Kind.INDICATOR),
    "VTA_AVX2": _vta("kernels:Avx2", "VectorTA's AVX2 kernels", SINGLE, Kind.INDICATOR),
    "VTA_BATCH": _vta("kernels:Batch", "VectorTA's batch kernels", SINGLE, Kind.INDICATOR),
    "VTA_STREAM": _vta("kernels:Stream", "VectorTA's streams, a bar at a time", SINGLE, Kind.INDICATOR),
    "NT_INDICATORS": _nt("indicators:Indicators", "Nautilus's own indicators", SINGLE, Kind.INDICATOR),
    "TALIB": Builtin("peers.talib:Talib", "TA-Lib", SINGLE, (Kind.INDICATOR,), "talib", "TA-Lib"),
    "VTA_THREADS": _vta("parallel:Threads", "sma grids on rayon threads", SINGLE - COLD, Kind.SWEEPS),
    "VTA_PROCESSES": _vta("parallel:Processes", "sma grids on processes", SINGLE - COLD, Kind.SWEEPS),
}

#: Adapters that depend on how their package was built, which only importing them can tell.
BUILD_DEPENDENT = frozenset({"NT_RUST", "VTA_AVX2"})
#: Indicators that an engine does not have at all.
LACKS = {"NT_INDICATORS": frozenset({"stddev"})}
