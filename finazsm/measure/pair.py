"""One case: its rounds, each with both sides prepared before either runs, and every output checked."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from statistics import median

from finazsm.engines.builtin import BUILTINS
from finazsm.errors import BadInput, say
from finazsm.files import locked
from finazsm.judge import quiet
from finazsm.judge.outcome import method_of
from finazsm.judge.samples import Sample, Slot, round_of
from finazsm.market.bars import Bars, load
from finazsm.measure import clock, software
from finazsm.measure.checker import Checker
from finazsm.measure.probes import Probes
from finazsm.measure.process import Taken, run_round, usable_cpus
from finazsm.plan import schedule
from finazsm.plan.flat import Shelf, flat
from finazsm.plan.model import TURN_S, Case, Method, Plan
from finazsm.plan.work import Output

RAISING_NS = 6  # a bar
FEWEST_REPEATS, MOST_REPEATS = 3, 400


@contextmanager
def machine(shared: bool = False) -> Iterator[None]:
    """Held while measuring, so that two campaigns on one machine take turns. Other work holds it `shared`."""
    path = Path(tempfile.gettempdir(), "finazsm-machine.lock")
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(path, wait=False, shared=shared))
        except BlockingIOError:
            say("Waiting for another finazsm on this machine to finish its case.")
            stack.enter_context(locked(path, shared=shared))
        yield


class Sampler:
    """Takes the samples of one case."""

    def __init__(self, plan: Plan, case: Case, data: Path, attempt: int = 1) -> None:
        self.plan, self.case, self.data, self.attempt = plan, case, data, attempt
        self.probes = Probes(usable_cpus(plan.settings, case.cores))
        self.may_keep_signals = not {case.subject, case.reference} <= BUILTINS.keys()
        self.request = {
            "work": flat(case.work),
            "shelf": asdict(Shelf.of([case.work])),
            "cache_mode": case.cache_mode,
            "cores": case.cores,
            "data": str(data.absolute()),
        }

    def run(self, slots: Sequence[Slot], repeats: int = 0) -> list[tuple[Sample, Taken]]:
        """One round or a batch of them, not yet checked. If a sample fails, it is the only one."""
        plan, case = self.plan, self.case
        paddings = [schedule.padding(case.id, slot.round, plan.order_seed) for slot in slots]
        request = self.request | {
            "in_turns": slots[0].method == Method.TURNS,
            "offsets": [1 + paddings[0] + repeat for repeat in range(repeats)],
            "backwards": self.may_keep_signals and repeats > 0,
        }
        self.may_keep_signals &= not repeats  # one round shows it
        with tempfile.TemporaryDirectory(prefix="finazsm-") as top:
            # A sample gets its folder as an argument, whose length shifts the heap. Some layouts cost 8 % of
            # a short run, so both sides' folders are equally long, and each round has another length.
            folders = [Path(top, f"{place:02}{'_' * padding}") for place, padding in enumerate(paddings)]
            runs = [(getattr(case, slot.role), folder) for slot, folder in zip(slots, folders, strict=True)]
            taken = run_round(runs, request, case, plan.settings, self.probes)
        if len(times := [one.cpu_times for one in taken.values() if one.cpu_times]) == 2:
            for one, cpu_ns in zip(taken.values(), clock.typical(*times), strict=True):
                one.columns["cpu_ns"] = cpu_ns
        return [(self._sample(slots[place], one, repeats), one) for place, one in taken.items()]

    def _sample(self, slot: Slot, taken: Taken, repeats: int) -> Sample:
        plan, case, columns = self.plan, self.case, dict(taken.columns)
        if "versions" in columns:
            every, own = software.identify(taken.files)
            columns["versions"] = json.dumps({"finazsm": software.harness()} | columns["versions"] | own)
            columns["loaded"] = json.dumps(every)
        if columns.get("data_hash") != (planned_hash := plan.slices[case.slice].data_hash):
            checked_bars(self.data, planned_hash)  # a spoiled file is not the adapter's fault
            columns["error"] = columns.get("error") or "altered its input bars. Work on a copy"
        container_ns = os.environ.get("FINAZSM_CONTAINER_STARTUP_NS")
        sample = Sample(
            **slot._asdict(),
            **columns,
            case_id=case.id,
            adapter=getattr(case, slot.role),
            attempt=self.attempt,
            order_seed=plan.order_seed,
            repeats=repeats or 1,
            container_startup_ns=int(container_ns) if container_ns else None,
            image=os.environ.get("FINAZSM_IMAGE") or None,
        )
        return replace(sample, contaminated=quiet.disturbed(sample, plan.thresholds, case.cores))


def _checked(checker: Checker, done: list[tuple[Sample, Taken]]) -> list[Sample]:
    if any(sample.error for sample, _ in done):
        return [sample for sample, _ in done]
    checks = checker.check([(sample.role, taken) for sample, taken in done])
    return [replace(sample, **check) for (sample, _), check in zip(done, checks, strict=True)]


def rounds(
    plan: Plan, case: Case, data: Path, expected: Output | None, attempt: int = 1
) -> Iterator[list[Sample]]:
    """Each round's checked samples, in running order. A failure ends the case."""
    sampler, checker = Sampler(plan, case, data, attempt), Checker(case, expected, cache(partial(load, data)))
    if case.timed and case.method == Method.ALONE:
        sampler.probes.wait_for_quiet(plan.thresholds, plan.settings.quiet_wait_s)
    alone: list[Sample] = []
    costs: list[float] = []  # of one more run, for the slower side of each round alone, or of the last
    numbers = range(len(case.sequence))
    for first in numbers[:: case.batch]:
        slots = [slot for number in numbers[first : first + case.batch] for slot in round_of(case, number)]
        in_turns = slots[0].method == Method.TURNS
        if in_turns and method_of(case, alone) is Method.ALONE:
            return
        repeats = min(int(TURN_S * 1e9 / median(costs)), MOST_REPEATS) if in_turns and costs else 0
        batch = sampler.run(slots, repeats if repeats >= FEWEST_REPEATS else 0)
        for done in (list(own) for _, own in groupby(batch, lambda one: one[0].round)):
            samples = _checked(checker, done)
            yield samples
            if any(sample.failed for sample in samples):
                return
            if not in_turns:
                alone += samples
                if not checker.rules_differ([taken for _, taken in done]):  # or repeats cannot be compared
                    slower = max((sample.cpu_ns or 0) + taken.setup_ns for sample, taken in done)
                    costs.append(slower + RAISING_NS * case.bars * (case.assets or 1))
            elif cost := max(taken.repeat_ns for _, taken in done):
                costs = [cost]


def measure_case(
    plan: Plan, case: Case, data: Path, expected: Output | None, attempt: int = 1
) -> list[Sample]:
    return [sample for round in rounds(plan, case, data, expected, attempt) for sample in round]


def checked_bars(data: Path, planned_hash: str) -> Bars:
    try:
        if (bars := load(data)).data_hash() == planned_hash:
            return bars
    except ValueError:  # pyarrow's, for a truncated file
        pass
    raise BadInput(f"{data} does not hold the plan's bars. Delete it and run again: it will be rebuilt.")
