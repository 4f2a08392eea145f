"""A round: a fresh process for each side, the first runs one after the other, then any repeats in turns."""

import json
import mmap
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from finazsm.errors import BadInput
from finazsm.files import temporary_folder
from finazsm.judge import quiet
from finazsm.judge.outcome import MOST_ELSEWHERE
from finazsm.judge.samples import Sample, Slot
from finazsm.market.bars import Bars, load
from finazsm.measure import sample, software, windows
from finazsm.measure.child import Child, SampleResult, started
from finazsm.measure.messages import Progress, Repeats, Request, Step
from finazsm.measure.probes import Probes
from finazsm.measure.process import usable_cpus
from finazsm.plan import costs, schedule
from finazsm.plan.model import ROLES, Case, Method, Plan
from finazsm.plan.rounds import repeats_of

#: From so many repeats on, runs are not interleaved: refilling the CPU's caches after a switch would cost
#: more than meeting the same moments of the host gains.
WHOLE_TURNS_FROM = 12


def touch_free_memory(case: Case) -> None:
    """Fill and free about as much memory as a run takes, which also empties the CPU's caches.

    A virtual machine hands pages that lie free for a second or two back to its host, and they are then
    several times dearer to fault in. Without this, a side that waited for a slow partner would pay that.
    """
    with mmap.mmap(-1, costs.touched_bytes(case), mmap.MAP_PRIVATE) as pages:
        if Path("/sys/kernel/mm/transparent_hugepage").exists():
            pages.madvise(mmap.MADV_HUGEPAGE)
        np.frombuffer(pages, np.uint8)[:: mmap.PAGESIZE] = 1


def checked_bars(data: Path, planned_hash: str) -> Bars:
    try:
        if (bars := load(data)).data_hash() == planned_hash:
            return bars
    except ValueError:  # pyarrow's, for a truncated file
        pass
    raise BadInput(f"{data} does not hold the plan's bars. Delete it and run again: it will be rebuilt.")


def first_columns(plan: Plan, case: Case, data: Path, result: SampleResult) -> dict[str, Any]:
    """Those of a process's first run."""
    columns = dict(result.reply.columns)
    if "versions" in columns:
        every, own = software.identify(result.reply.files)
        columns["versions"] = json.dumps({"finazsm": software.harness()} | columns["versions"] | own)
        columns["loaded"] = json.dumps(every)
    if columns.get("data_hash") != (planned_hash := plan.slices[case.slice].data_hash):
        checked_bars(data, planned_hash)  # a spoiled file is not the adapter's fault
        columns["error"] = columns.get("error") or "altered its input bars. Work on a copy"
    return columns


def as_sample(plan: Plan, case: Case, slot: Slot, columns: dict[str, Any], result: SampleResult) -> Sample:
    repeats = result.reply.repeat_columns if slot.method == Method.TURNS else {"repeats": 1}
    container_ns = os.environ.get("FINAZSM_CONTAINER_STARTUP_NS")
    taken = Sample(
        **slot._asdict(),
        **columns | repeats,
        case_id=case.id,
        order_seed=plan.order_seed,
        container_startup_ns=int(container_ns) if container_ns else None,
        image=os.environ.get("FINAZSM_IMAGE") or None,
    )
    return replace(taken, contaminated=quiet.disturbed(taken, plan.thresholds, case.cores))


class Sampler:
    """Takes the samples of one case."""

    def __init__(self, plan: Plan, case: Case, data: Path, attempt: int = 1) -> None:
        self.plan, self.case, self.data, self.attempt = plan, case, data, attempt
        self.probes = Probes(usable_cpus(plan.settings, case.cores))
        self.requests = {role: Request.of(plan, case, data, getattr(case, role)) for role in ROLES}
        self.first_runs: dict[str, list[Progress]] = {role: [] for role in ROLES}

    def run(self, slots: Sequence[Slot]) -> list[tuple[Sample, SampleResult]]:
        """One round or a batch of them, not yet checked. If a process fails, its sample is the only one."""
        # In turns, a process has a slot for its first run and a later one for its repeats.
        processes = [slot for slot in slots if slot.method == slots[0].method]
        before = self.probes.read()
        children, results = self._processes(processes, slots[-1].method == Method.TURNS)
        probed = self.probes.since(before) | {"cgroup_peak_bytes": self.probes.cgroup_peak_bytes()}
        shared = {
            place: first_columns(self.plan, self.case, self.data, result)
            | probed
            | {"started_at_ns": children[place].started_at_ns}
            for place, result in results.items()
        }
        return [
            (self._sample(slot, shared[place], results[place]), results[place])
            for index, slot in enumerate(slots if len(results) == len(processes) else processes)
            if (place := index % len(processes)) in results
        ]

    def afresh(self, window: windows.Window) -> dict[str, SampleResult]:
        """By role, what a fresh process gives for that window alone. It is not timed."""
        with temporary_folder() as top:
            with ExitStack() as stack:
                children = {
                    role: self._start(stack, replace(request, windows=[window]), Path(top, role))
                    for role, request in self.requests.items()
                }
                for child in children.values():
                    child.reaches(Step.ENDED)
            return {role: child.result() for role, child in children.items()}

    def _sample(self, slot: Slot, columns: dict[str, Any], result: SampleResult) -> Sample:
        own = {"adapter": getattr(self.case, slot.role), "attempt": self.attempt}
        return as_sample(self.plan, self.case, slot, columns | own, result)

    def _start(self, stack: ExitStack, request: Request, folder: Path) -> Child:
        limits = self.plan.settings
        return stack.enter_context(started(request, folder, limits, self.probes.cpus, self.case.allocator))

    def _processes(
        self, slots: list[Slot], repeated: bool
    ) -> tuple[dict[int, Child], dict[int, SampleResult]]:
        children: dict[int, Child] = {}
        with temporary_folder() as top:
            with ExitStack() as stack:
                steps = self._steps(stack, children, slots, top, repeated)
                failed = next((place for place, step in steps if not children[place].reaches(step)), None)
            return children, {
                place: children[place].result() for place in children if failed in (None, place)
            }

    def _steps(
        self, stack: ExitStack, children: dict[int, Child], slots: list[Slot], top: Path, repeated: bool
    ) -> Iterator[tuple[int, Step]]:
        """Start the processes and pace them. Yields which one is to be waited for, and at which step."""
        case, everyone = self.case, range(len(slots))
        sockets = [stack.enter_context(end) for end in socket.socketpair()] if repeated else []
        if sockets:
            sockets[1].send(sample.YOUR_TURN)  # so the first side begins
        # In a batch, the slow starters go side by side. More at once would add to each other's start-up.
        order = sorted(everyone, key=lambda place: slots[place].role if case.batch > 1 else "")
        at_once = max(1, len(self.probes.cpus) // case.cores)
        for starting in (order[first : first + at_once] for first in everyone[::at_once]):
            for place in starting:
                # A sample gets its folder as an argument, whose length shifts the heap. Some layouts cost 8 %
                # of a short run, so both sides' folders are equally long, and each round has another length.
                padding = "_" * schedule.padding(case.id, slots[place].round, self.plan.order_seed)
                with sockets[place] if sockets else nullcontext() as end:
                    request = replace(
                        self.requests[slots[place].role], other_side=end.fileno() if end else None
                    )
                    children[place] = self._start(stack, request, top / f"{place:02}{padding}")
            yield from ((place, Step.READY) for place in starting)
        for place in everyone:
            if case.timed:
                touch_free_memory(case)
            children[place].go()
            yield place, Step.RAN
            self.first_runs[slots[place].role].append(children[place].progress)
        for step in [Step.REPEATED, Step.ENDED][not repeated :]:
            for child in children.values():
                child.go(self._repeats() if step is Step.REPEATED else None)
            yield from ((place, step) for place in everyone)

    def _repeats(self) -> Repeats:
        """The same for both sides, from their first runs so far."""
        case, sides = self.case, self.first_runs.values()
        cost_s = max(median(run.repeat_cost_ns for run in own) for own in sides) / 1e9
        room = windows.most_repeats(case.work, case.bars, max(own[-1].needed_bars for own in sides))
        count = min(repeats_of(cost_s, case.fewest_repeats, case.fewest_repeats_s), room)
        one_core = all(median(run.elsewhere_share for run in own) <= MOST_ELSEWHERE for own in sides)
        return Repeats(count, count >= WHOLE_TURNS_FROM or not one_core, 2 + 20 * cost_s, one_core)
