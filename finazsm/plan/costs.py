"""What a sample is expected to cost, from fixed figures alone, so that a plan never depends on the host."""

from dataclasses import dataclass

from finazsm.engines.builtin import BUILTINS
from finazsm.engines.description import Cost
from finazsm.engines.environment import split
from finazsm.plan.model import Setup
from finazsm.plan.work import Search

CASE_S = 0.5  # the harness's own, per case
BAR_NS, BAR_BYTES = 60, 48  # loading and hashing a bar
VALUE_NS = 25  # writing and checking an indicator's value
TOUCHED_BYTES, TOUCHED_BAR_BYTES, MOST_TOUCHED_BYTES = 64 << 20, 128, 1 << 30
TOUCHED_VALUE_BYTES = 32  # four times an indicator's value: with no margin, some runs still met slow pages
TOUCH_NS = 0.3  # for each byte


@dataclass(frozen=True)
class Estimate:
    seconds: float  # of the whole process
    startup_s: float
    timed_s: float  # in a warm mode
    bytes: int


def _cost(name: str) -> Cost:
    return BUILTINS[name].cost if name in BUILTINS else Cost()


def _bars(setup: Setup) -> int:
    return setup.bars * (setup.assets or 1)


def sample(adapter: str, setup: Setup) -> Estimate:
    cost, effort = _cost(split(adapter)[0]), setup.work.effort
    run_ns = cost.sweep_ns if isinstance(setup.work, Search) and cost.sweep_ns is not None else cost.run_ns
    timed_ns = run_ns * effort.runs + cost.square_ns * _bars(setup)
    bar_ns = BAR_NS + cost.convert_ns * effort.conversions + timed_ns + VALUE_NS * effort.lines_checked
    return Estimate(
        cost.startup_s + cost.first_call_s + _bars(setup) * bar_ns / 1e9,
        cost.startup_s,
        _bars(setup) * timed_ns / 1e9,
        (cost.base_mib << 20) + _bars(setup) * (BAR_BYTES + cost.bar_bytes + 8 * effort.lines_held),
    )


def touched_bytes(setup: Setup) -> int:
    """What the harness fills and frees before a timed run, to cover the memory that the run will take."""
    bar_bytes = TOUCHED_BAR_BYTES + TOUCHED_VALUE_BYTES * setup.work.effort.lines_held
    return min(TOUCHED_BYTES + _bars(setup) * bar_bytes, MOST_TOUCHED_BYTES)


def touch_seconds(setup: Setup) -> float:
    return touched_bytes(setup) * TOUCH_NS / 1e9


def sweep_share(adapter: str) -> float:
    """What a candidate of a sweep takes, as a share of a single run."""
    cost = _cost(split(adapter)[0])
    return 1 if cost.sweep_ns is None else cost.sweep_ns / cost.run_ns


def oracle_seconds(setup: Setup) -> float:
    """The one-off cost of the work's expected output."""
    cost = _cost("ORACLE")
    return cost.startup_s + setup.work.effort.oracle_runs * _bars(setup) * cost.run_ns / 1e9
