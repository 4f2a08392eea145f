"""One case: its two sides in alternating rounds, with every output checked."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path

from finazsm.errors import BadInput, say
from finazsm.files import locked
from finazsm.judge import gates, parity, quiet
from finazsm.judge.samples import ORDERS, SCHEMA, Sample
from finazsm.market.bars import load
from finazsm.market.portfolio import Data
from finazsm.measure.probes import Probes
from finazsm.measure.process import run_sample, usable_cpus
from finazsm.plan import schedule
from finazsm.plan.flat import Shelf, flat
from finazsm.plan.model import Case, Plan
from finazsm.plan.work import Work
from finazsm.plan.work.shapes import Output, fill_count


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


class Checker:
    """Holds each output against the oracle's and, where that settles less than all, the reference's."""

    def __init__(self, work: Work, expected: Output | None, bars: Callable[[], Data]) -> None:
        self.work, self.bars = work, bars
        self.wanted = {} if expected is None else {"the oracle": expected}
        self.needs_reference = expected is None or "candidate" in expected
        self.seen: dict[str, str | None] = {}

    def check(self, output: Output) -> Sample:
        """The reference's first output must come first."""
        if self.needs_reference:
            self.wanted.setdefault("the reference", output)
        digest = parity.output_digest(output)
        if digest not in self.seen:
            found = (parity.divergence(self.work, output, w, self.bars, s) for s, w in self.wanted.items())
            self.seen[digest] = next(filter(None, found), None)
        return {
            "output_digest": digest,
            "fills": fill_count(output),
            "divergence": self.seen[digest],
            "parity": gates.FAIL if self.seen[digest] else gates.PASS,
        }


class Sampler:
    """Takes the samples of one case."""

    def __init__(self, plan: Plan, case: Case, data: Path) -> None:
        self.plan, self.case, self.data = plan, case, data
        self.probes = Probes(usable_cpus(plan.settings, case.cores))
        self.request = {
            "work": flat(case.work),
            "shelf": asdict(Shelf.of([case.work])),
            "symbols": plan.slices[case.slice].assets,
            "cache_mode": case.cache_mode,
            "cores": case.cores,
            "data": str(data.absolute()),
        }

    def run(self, adapter: str, folder: Path) -> tuple[Sample, Output]:
        plan, case = self.plan, self.case
        found, output = run_sample(adapter, self.request, case, plan.settings, self.probes, folder)
        container_ns = os.environ.get("FINAZSM_CONTAINER_STARTUP_NS")
        row = dict.fromkeys(SCHEMA.names) | found
        row |= {
            "case_id": case.id,
            "adapter": adapter,
            "order_seed": plan.order_seed,
            "container_startup_ns": int(container_ns) if container_ns else None,
            "image": os.environ.get("FINAZSM_IMAGE") or None,
            "contaminated": quiet.disturbed(row, plan.thresholds, case.cores),
        }
        if row["data_hash"] != (planned_hash := plan.slices[case.slice].data_hash):
            checked_bars(self.data, planned_hash)  # a spoiled file is not the adapter's fault
            row["error"] = row["error"] or "altered its input bars. Work on a copy"
        return row, output


def round_folder(plan: Plan, case: Case, number: int) -> tempfile.TemporaryDirectory[str]:
    """Its name has another length in each round, and both sides' folders in it must be equally long.

    A sample gets its folder as an argument, whose length shifts the heap. Some layouts cost 8 %
    of a short run, and one that stayed with a side would pass for a difference between engines.
    """
    padding = schedule.padding(case.id, number, plan.order_seed)
    return tempfile.TemporaryDirectory(prefix="finazsm-" + "_" * padding)


def measure_case(
    plan: Plan, case: Case, data: Path, expected: Output | None, attempt: int = 1
) -> list[Sample]:
    """Every sample of a case, in running order. A failed sample ends the case, and is its last."""
    sampler, checker = Sampler(plan, case, data), Checker(case.work, expected, cache(partial(load, data)))
    sampler.probes.wait_for_quiet(plan.thresholds, plan.settings.quiet_wait_s)
    rows: list[Sample] = []
    for number, order in enumerate(case.sequence):
        with round_folder(plan, case, number) as scratch:
            done: dict[str, tuple[Sample, Output]] = {}
            for position, role in enumerate(ORDERS[order]):
                row, _ = done[role] = sampler.run(getattr(case, role), Path(scratch, str(position)))
                row |= {"attempt": attempt, "round": number, "warmup": number < case.warmup_rounds}
                row |= {"role": role, "position_in_pair": position}
                rows.append(row)
                if row["error"]:
                    return rows
            for row, output in (done["reference"], done["subject"]):
                row |= checker.check(output)
    return rows


def checked_bars(data: Path, planned_hash: str) -> Data:
    try:
        if (bars := load(data)).data_hash() == planned_hash:
            return bars
    except ValueError:  # pyarrow's, for a truncated file
        pass
    raise BadInput(f"{data} does not hold the plan's bars. Delete it and run again: it will be rebuilt.")
