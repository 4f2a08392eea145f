"""The table of samples: one row for each process that was measured."""

from typing import Any

import pyarrow as pa

from finazsm.adapters.protocol import STAGES
from finazsm.judge.gates import GATES

Sample = dict[str, Any]
ORDERS = {"AB": ("subject", "reference"), "BA": ("reference", "subject")}
PROBES = ("other_cpu_ns", "steal_ns", "runqueue_wait_ns", "throttled_ns", "swapped_pages")


def _columns(kind: pa.DataType, *names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, kind) for name in names]


SCHEMA = pa.schema(
    [
        *_columns(pa.string(), "case_id", "adapter", "role"),
        *_columns(pa.int64(), "attempt", "round"),
        ("warmup", pa.bool_()),
        *_columns(pa.int64(), "order_seed", "position_in_pair", "started_at_ns", "process_ns"),
        *_columns(pa.int64(), "wall_ns", "startup_ns", "container_startup_ns", "cpu_ns"),
        *_columns(pa.int64(), "prepare_ns", "pool_startup_ns", *(f"{stage}_ns" for stage in STAGES)),
        *_columns(pa.int64(), "rss_peak_bytes", "cgroup_peak_bytes", "fills"),
        *_columns(pa.string(), "output_digest", "divergence", "error"),
        ("contaminated", pa.bool_()),
        *_columns(pa.int64(), "usable_cores", *PROBES),
        *_columns(pa.string(), *(gate.name for gate in GATES)),
        *_columns(pa.string(), "versions", "settings", "conditions", "image"),
    ]
)
