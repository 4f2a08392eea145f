"""VectorTA: the pipeline that is built on it, and its routes to an indicator."""

from functools import partial

from finazsm.engines.capabilities import (
    ALL_INDICATORS,
    ENTRIES,
    EXITS,
    MARKET_ORDERS,
    PORTFOLIO,
    PRICED_EXITS,
    SHARES,
    Limit,
)
from finazsm.engines.description import ALL, COLD, NO_SUCH_ORDER, SINGLE, Builtin, Cost, Kind, Stated
from finazsm.language.primitives import SERIES
from finazsm.runtime.arrays import POINTWISE

#: Those of graph.py's table, which cannot be read here without importing VectorTA.
OPERATORS = frozenset({
    *SERIES, *POINTWISE, "true_range", "number", "shift", ">", "crossed",
    "sma", "ema", "rma", "rsi", "wma", "stddev", "mean_dev", "highest", "lowest",
})  # fmt: skip
_row = partial(Builtin, needs="vector_ta", package="vector-ta")
_kernels = partial(
    _row,
    modes=SINGLE,
    kinds=(Kind.INDICATOR,),
    can=ALL_INDICATORS,
    cost=Cost(startup_s=0.18, run_ns=8, base_mib=80, bar_bytes=24),
)
_pools = partial(_row, modes=SINGLE - COLD, kinds=(Kind.SWEEPS,), can=ALL_INDICATORS)
_LIMITS = (
    Limit(
        "stop|target|trail|stop_price|target_price",
        "The VectorTA pipeline works on whole arrays, and a stop or target depends on the trade before it.",
    ),
    Limit(
        "cash_share|equity_share",
        "The VectorTA pipeline works on whole arrays, and a share of cash or equity depends on every "
        "trade before it.",
    ),
    Limit(
        "state|stop_entry|limit_entry|resize|max_positions",
        "The VectorTA pipeline works on whole arrays, and the trade's state, stop and limit entries, "
        "`resize` and `max_positions` each depend on the trades before.",
    ),
    Limit(
        "size_formula|fee_per_unit|fee_minimum",
        "The VectorTA pipeline's ledger has a fixed size and a fee in basis points: no size as a formula, "
        "`fee_per_unit` or `fee_minimum`.",
    ),
)
_pipeline = partial(
    _row,
    modes=ALL,
    own=True,
    can=OPERATORS | MARKET_ORDERS | PORTFOLIO | {"own_dates", "lot"},
    limits=_LIMITS,
    initials="VTA",
    stated=(Stated(EXITS | PRICED_EXITS | ENTRIES, NO_SUCH_ORDER), Stated(SHARES, "It keeps no cash")),
    cost=Cost(startup_s=0.18, run_ns=15, base_mib=100, bar_bytes=16, sweep_ns=4),
)

ADAPTERS = {
    "VTA_PIPELINE": _pipeline(
        "vectorta.pipeline:Pipeline",
        "VectorTA pipeline",
        "VectorTA and a NumPy ledger",
        races=True,
        aliases=("pipeline", "vectorta"),
    ),
    "VTA_PIPELINE_SERIAL": _pipeline(
        "vectorta.pipeline:Serial", "VectorTA pipeline", "the same, sweeping on one core", form="one core"
    ),
    "VTA_SCALAR": _kernels("vectorta.kernels:Scalar", "VectorTA", "VectorTA's scalar kernels", form="scalar"),
    "VTA_AVX2": _kernels(
        "vectorta.kernels:Avx2", "VectorTA", "VectorTA's AVX2 kernels", form="AVX2", depends_on_build=True
    ),
    "VTA_BATCH": _kernels(
        "vectorta.kernels:Batch",
        "VectorTA",
        "VectorTA's batch kernels",
        form="batch",
        cost=Cost(startup_s=0.18, run_ns=10, base_mib=80, bar_bytes=32),
    ),
    "VTA_STREAM": _kernels(
        "vectorta.kernels:Stream",
        "VectorTA",
        "VectorTA's streams, a bar at a time",
        form="stream",
        cost=Cost(startup_s=0.18, run_ns=200, base_mib=80, bar_bytes=24),
    ),
    "VTA_THREADS": _pools(
        "vectorta.parallel:Threads",
        "VectorTA",
        "indicator grids on rayon threads",
        form="on threads",
        cost=Cost(startup_s=0.18, run_ns=2, base_mib=80, bar_bytes=16),
    ),
    "VTA_PROCESSES": _pools(
        "vectorta.parallel:Processes",
        "VectorTA",
        "indicator grids on processes",
        form="on processes",
        cost=Cost(startup_s=0.45, run_ns=2, base_mib=160, bar_bytes=1600),
    ),
}
