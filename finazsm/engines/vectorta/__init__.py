"""VectorTA: the pipeline that is built on it, and its routes to an indicator."""

from functools import partial

from finazsm.engines.entry import ALL, COLD, SINGLE, Builtin, Kind, Limit

_row = partial(Builtin, needs="vector_ta", package="vector-ta")
_kernels = partial(_row, modes=SINGLE, kinds=(Kind.INDICATOR,))
_pools = partial(_row, modes=SINGLE - COLD, kinds=(Kind.SWEEPS,))
_LIMITS = (
    Limit(
        "stop|target|trail",
        "The VectorTA pipeline works on whole arrays, and a stop or target depends on the trade before it.",
    ),
    Limit(
        "cash_share|equity_share",
        "The VectorTA pipeline works on whole arrays, and a share of cash or equity depends on every "
        "trade before it.",
    ),
)
_pipeline = partial(_row, modes=ALL, own=True, cannot=_LIMITS)

ADAPTERS = {
    "VTA_PIPELINE": _pipeline(
        "vectorta.pipeline:Pipeline",
        "VectorTA pipeline",
        "VectorTA and a NumPy ledger",
        races=True,
        aliases=("pipeline", "vectorta"),
    ),
    "VTA_PIPELINE_SERIAL": _pipeline(
        "vectorta.pipeline:Serial", "VectorTA pipeline (one core)", "the same, sweeping on one core"
    ),
    "VTA_SCALAR": _kernels("vectorta.kernels:Scalar", "VectorTA (scalar)", "VectorTA's scalar kernels"),
    "VTA_AVX2": _kernels(
        "vectorta.kernels:Avx2", "VectorTA (AVX2)", "VectorTA's AVX2 kernels", depends_on_build=True
    ),
    "VTA_BATCH": _kernels("vectorta.kernels:Batch", "VectorTA (batch)", "VectorTA's batch kernels"),
    "VTA_STREAM": _kernels(
        "vectorta.kernels:Stream", "VectorTA (stream)", "VectorTA's streams, a bar at a time"
    ),
    "VTA_THREADS": _pools(
        "vectorta.parallel:Threads", "VectorTA on threads", "indicator grids on rayon threads"
    ),
    "VTA_PROCESSES": _pools(
        "vectorta.parallel:Processes", "VectorTA on processes", "indicator grids on processes"
    ),
}
