"""A sample, which is one timing: a process's first run, or the mean of its repeats. And the table of them."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, get_args

import pyarrow as pa

from finazsm.plan.model import Case, Method

ORDERS = {"AB": ("subject", "reference"), "BA": ("reference", "subject")}


@dataclass(frozen=True, kw_only=True)
class Sample:
    """A row of a case's file: see docs/reference/formats.md. A column that a file lacks is None."""

    case_id: str
    adapter: str
    role: str
    attempt: int | None = None
    round: int
    warmup: bool
    order_seed: int | None = None
    position_in_pair: int
    method: str = Method.ALONE.value
    repeats: int | None = None  # in turns, the runs of which the times are the mean; 0 for a first run
    by_wall: bool | None = None  # in a heat: timed by the wall clock, since it sleeps or has workers
    started_at_ns: int | None = None
    process_ns: int

    wall_ns: int | None = None
    repeat_ns: int | None = None  # in turns, the time that the ratio is taken of
    startup_ns: int | None = None
    startup_wait_ns: int | None = None  # the part of that spent waiting for a core
    container_startup_ns: int | None = None
    cpu_ns: int | None = None
    elsewhere_ns: int | None = None  # waiting, and other threads' and processes' CPU
    prepare_ns: int | None = None
    prepare_wait_ns: int | None = None  # likewise
    warm_up_ns: int | None = None  # the part of preparing that was its warm-up
    pool_startup_ns: int | None = None
    load_ns: int | None = None
    convert_ns: int | None = None
    indicators_ns: int | None = None
    signals_ns: int | None = None
    simulate_ns: int | None = None
    extract_ns: int | None = None
    adapter_share: float | None = None  # of a run's time, spent in finazsm's own code
    rss_peak_bytes: int | None = None
    cgroup_peak_bytes: int | None = None

    fills: int | None = None
    profit: int | None = None  # in ticks
    both_levels_bars: int | None = None
    printed_bytes: int | None = None
    output_digest: str | None = None
    divergence: str | None = None
    error: str | None = None
    killed: bool | None = None  # from outside, which is not yet the engine's fault

    contaminated: bool | None = None
    usable_cores: int
    other_cpu_ns: int | None = None
    steal_ns: int | None = None
    runqueue_wait_ns: int | None = None
    throttled_ns: int | None = None
    swapped_pages: int | None = None

    parity: str | None = None
    data_hash: str | None = None
    formula_version: str | None = None
    candidates_hash: str | None = None
    execution_contract: str | None = None
    capital_policy: str | None = None
    cache_mode: str | None = None
    output_mode: str | None = None
    host_fingerprint: str | None = None

    versions: str | None = None
    loaded: str | None = None
    settings: str | None = None
    shared_code: str | None = None  # which of "signals" and "orders" came from finazsm's runtime
    conditions: str | None = None
    image: str | None = None

    def __getitem__(self, column: str) -> Any:
        return getattr(self, column)

    def net_ns(self, part: str = "wall") -> int:
        """The time of its "startup", "prepare" or "wall", without what it waited for a core."""
        waited = self.runqueue_wait_ns if part == "wall" else self[f"{part}_wait_ns"]
        return max((self[f"{part}_ns"] or 0) - (waited or 0), 0)

    @property
    def in_turns(self) -> bool:
        return self.method == Method.TURNS

    @property
    def failed(self) -> bool:
        """Whether it ends its case."""
        return bool(self.error or self.divergence)


_TYPES: dict[Any, pa.DataType] = {int: pa.int64(), float: pa.float64(), str: pa.string(), bool: pa.bool_()}
SCHEMA = pa.schema([(one.name, _TYPES[(get_args(one.type) or [one.type])[0]]) for one in fields(Sample)])


class Slot(NamedTuple):
    """Where a sample stands in its case."""

    round: int
    warmup: bool
    method: str
    position_in_pair: int
    role: str


def round_of(case: Case, number: int) -> list[Slot]:
    """The first runs' slots, and in turns then those of the same processes' repeats."""
    methods = dict.fromkeys([Method.ALONE, Method(case.method)])
    if case.alone_rounds:  # each round then has only the one kind of sample
        methods = {list(methods)[number >= case.warmup_rounds + case.alone_rounds]: None}
    return [
        Slot(number, number < case.warmup_rounds, method.value, position, role)
        for method in methods
        for position, role in enumerate(ORDERS[case.sequence[number]])
        for _ in range(case.samples.get(role, 1))
    ]


def in_heat(heat: Case, place: int) -> list[Slot]:
    """The slots of the entrant at that place: its first run's, and in turns then its repeats'."""
    methods = dict.fromkeys([Method.ALONE, Method(heat.method)])
    return [Slot(heat.heat, False, method.value, place, heat.entrants[place].role) for method in methods]


def schedule(case: Case) -> Iterator[Slot]:
    return (slot for number in range(len(case.sequence)) for slot in round_of(case, number))


def slot(sample: Sample) -> Slot:
    return Slot(sample.round, sample.warmup, sample.method, sample.position_in_pair, sample.role)
