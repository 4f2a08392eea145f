"""What a sample is expected to cost, from the catalog alone, so that a plan never depends on the host."""

from dataclasses import dataclass

from finazsm.adapters.environment import split
from finazsm.plan.catalog import Catalog
from finazsm.plan.model import Work
from finazsm.plan.schedule import ORACLE_CANDIDATES

CASE_S = 0.3  # the harness's own, per case
BAR_NS, BAR_BYTES = 60, 48  # loading and hashing a bar
VALUE_NS = 25  # writing and checking an indicator's value
WALK_FORWARD_TRAINING = 15 / 8  # five windows of three eighths


@dataclass(frozen=True)
class Estimate:
    seconds: float
    bytes: int


def _values(work: Work) -> int:
    return work.bars * max(work.grid, len(work.formula.lines)) if work.indicator else 0


def sample(catalog: Catalog, adapter: str, work: Work) -> Estimate:
    cost = catalog.costs.get(split(adapter)[0], catalog.costs["default"])
    passes = WALK_FORWARD_TRAINING + 5 / 8 if work.walk_forward else 1
    if work.candidates:
        each = cost.run_ns if cost.sweep_ns is None else cost.sweep_ns
        run_ns = each * work.candidates * (WALK_FORWARD_TRAINING if work.walk_forward else 1)
    else:
        run_ns = cost.run_ns * max(work.grid, 1) * max(work.sweeps, 1)
    nanoseconds = work.bars * (BAR_NS + cost.convert_ns * passes + run_ns + cost.square_ns * work.bars)
    nanoseconds += 0 if work.sweeps else VALUE_NS * _values(work)
    return Estimate(
        cost.startup_s + cost.first_call_s + nanoseconds / 1e9,
        (cost.base_mib << 20) + work.bars * (BAR_BYTES + cost.bar_bytes) + 8 * _values(work),
    )


def oracle_seconds(catalog: Catalog, work: Work) -> float:
    """The one-off cost of the work's expected output."""
    cost = catalog.costs.get("ORACLE", catalog.costs["default"])
    if work.walk_forward:
        runs = work.candidates * WALK_FORWARD_TRAINING
    else:
        runs = 0 if work.sweeps else min(work.candidates, ORACLE_CANDIDATES) or work.grid or 1
    return cost.startup_s + runs * work.bars * cost.run_ns / 1e9
