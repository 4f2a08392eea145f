"""Measuring one heat: a fresh process for each entrant, and every output checked.

In turns, all are alive together. They start side by side, make their first runs one after the other, and then
take turns on one core. Otherwise each ends before the next begins. An entrant that fails stops no other.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from finazsm.engines.builtin import BUILTINS
from finazsm.files import temporary_folder, write_text
from finazsm.judge import gates
from finazsm.judge.samples import Sample, in_heat
from finazsm.market.bars import load
from finazsm.measure import windows
from finazsm.measure.checker import Checker
from finazsm.measure.child import SampleResult, started
from finazsm.measure.messages import Reply, Request, Step
from finazsm.measure.pacing import Pace, take_turns
from finazsm.measure.probes import Probes
from finazsm.measure.process import usable_cpus
from finazsm.measure.repeats import REMEMBERS, scale_of
from finazsm.measure.round import as_sample, first_columns, touch_free_memory
from finazsm.measure.side_by_side import Process, side_by_side
from finazsm.plan import costs, schedule
from finazsm.plan.model import Case, Entrant, Method, Plan
from finazsm.plan.rounds import MOST_REPEATS
from finazsm.plan.work import Backtest, Output
from finazsm.plan.work.shapes import Fingerprint, alike

#: The share of the bars that a repeat's window may leave out; less beside an engine that runs on them all.
TRIMMED, TRIMMED_BESIDE_ONCE, FEWEST_WINDOWS = 0.025, 0.01, 20


@dataclass
class Notes:
    """What a workload's earlier heats found, by adapter. Without it a heat only takes longer."""

    fresh: dict[str, dict[str, Fingerprint]] = field(default_factory=dict)  # its output, by window
    run_s: dict[str, float] = field(default_factory=dict)  # of one that runs once, to size its turns by

    @classmethod
    def read(cls, path: Path) -> "Notes":
        with suppress(OSError, ValueError, TypeError):
            return cls(**json.loads(path.read_bytes()))
        return cls()

    def write(self, path: Path) -> None:
        write_text(path, json.dumps(asdict(self)))


@dataclass
class Heat:
    plan: Plan
    case: Case
    data: Path
    expected: Output | None
    attempt: int = 1
    notes: Notes = field(default_factory=Notes)
    left_out: Mapping[tuple[str, str], str] = field(default_factory=dict)  # by an entrant's key, why
    ended: Callable[[], None] = lambda: None  # called as each entrant's process does

    def __post_init__(self) -> None:
        self.probes = Probes(usable_cpus(self.plan.settings, self.case.cores))
        self.at_once = max(1, len(self.probes.cpus) // self.case.cores)
        self.bars = cache(partial(load, self.data))
        self.paces: dict[Entrant, Pace] = {}
        self.results: dict[Entrant, SampleResult] = {}

    def measure(self) -> list[Sample]:
        """Each entrant's checked samples, in running order."""
        plan, case = self.plan, self.case
        if case.timed and case.method == Method.ALONE:
            self.probes.wait_for_quiet(plan.thresholds, plan.settings.quiet_wait_s)
        before, columns = self.probes.read(), self._run()
        probed = self.probes.since(before) | {"cgroup_peak_bytes": self.probes.cgroup_peak_bytes()}
        working = [one for one in case.entrants if not columns[one].get("error")]
        for one, checked in self._checks(working).items():
            columns[one] |= checked
        wrong = self._wrong_repeats([one for one in working if not columns[one]["divergence"]])
        rows = []
        for place, one in enumerate(case.entrants):
            own = columns[one] | probed | {"adapter": one.adapter, "attempt": self.attempt}
            for slot in in_heat(case, place)[: None if one in working else 1]:
                if slot.method == Method.TURNS:
                    own |= {"by_wall": self.paces[one].by_wall} | wrong.get(one, {})
                rows.append(as_sample(plan, case, slot, own, self.results[one]))
        return rows

    def _process(self, stack: ExitStack, top: Path, one: Entrant, **asked: Any) -> Process:
        """As in a round, all folders' names are equally long, and each heat has another length."""
        plan, case = self.plan, self.case
        request = replace(Request.of(plan, case, self.data, one.adapter), **asked)
        padding = "_" * schedule.padding(case.id, case.heat, plan.order_seed)
        folder = top / f"{case.entrants.index(one):03}{padding}"
        start = partial(started, request, folder, plan.settings, self.probes.cpus, case.allocator)
        return stack.enter_context(Process(start))

    def _asked(self, one: Entrant) -> dict[str, bool]:
        """The fields of its request. A peer's adapter is sampled in the first heat of a backtest."""
        case, row = self.case, BUILTINS.get(one.adapter.partition("@")[0])
        in_turns, is_peer = case.method == Method.TURNS, row is not None and not row.own
        finds_share = in_turns and is_peer and case.heat == 0 and isinstance(case.work, Backtest)
        return {"once": one.once, "settles": in_turns and not one.once, "finds_share": finds_share}

    def _run(self) -> dict[Entrant, dict[str, Any]]:
        """Run every process to its end, and return the columns of their first runs."""
        case, columns = self.case, {}
        with temporary_folder() as top, ExitStack() as stack:
            processes = {
                one: self._process(stack, top, one, **self._asked(one))
                for one in case.entrants
                if one.key not in self.left_out
            }
            if case.method == Method.TURNS:
                self._in_turns(processes)
            else:
                whole = ((process, self._whole(process)) for process in processes.values())
                side_by_side(whole, 1 if case.timed else self.at_once, self.ended)
        for one in case.entrants:
            if one in processes:
                self.results[one] = result = processes[one].result or SampleResult(Reply({}))
                began = {"started_at_ns": processes[one].child.started_at_ns}
                columns[one] = first_columns(self.plan, case, self.data, result) | began
            else:
                self.results[one], columns[one] = SampleResult(Reply({})), {"error": self.left_out[one.key]}
        return columns

    def _whole(self, process: Process) -> Iterator[Step]:
        yield from _begin(process)
        yield from self._first_run(process)
        yield from _end(process)

    def _first_run(self, process: Process) -> Iterator[Step]:
        if self.case.timed:
            touch_free_memory(self.case)
        process.child.resume()
        process.child.go()
        yield Step.RAN

    def _in_turns(self, processes: Mapping[Entrant, Process]) -> None:
        def alive() -> dict[Entrant, Process]:
            return {one: process for one, process in processes.items() if process.result is None}

        def then_stopped(process: Process, steps: Iterator[Step]) -> tuple[Process, Iterator[Step]]:
            def stopping() -> Iterator[Step]:
                yield from steps
                process.child.pause()

            return process, stopping()

        slow_first = sorted(processes, key=lambda one: -costs.sample(one.adapter, self.case).startup_s)
        side_by_side(
            (then_stopped(processes[one], _begin(processes[one])) for one in slow_first), self.at_once
        )
        repeating = (process for one, process in alive().items() if not one.once)
        side_by_side((then_stopped(one, self._first_run(one)) for one in repeating), 1)
        room = self._room(alive())
        once_s = {one: self.notes.run_s.get(one.adapter, one.run_s) for one in alive() if one.once}
        self.paces = {
            one: Pace(process, once_s[one])
            if one.once
            else Pace.of_repeats(process, process.child.progress, room, sum(once_s.values()))
            for one, process in alive().items()
        }
        take_turns(list(self.paces.values()))
        for one, process in alive().items():
            if one.once:
                self.notes.run_s[one.adapter] = process.child.progress.repeat_cost_ns / 1e9
        side_by_side(((one, _end(one)) for one in alive().values()), self.at_once)

    def _room(self, processes: Mapping[Entrant, Process]) -> int:
        """How many windows there are. All repeats' windows are equally long, so all do the same work."""
        case, firsts = self.case, (one.child.progress for one in processes.values())
        room = windows.most_repeats(case.work, case.bars, max((one.needed_bars for one in firsts), default=0))
        beside_once = any(one.once for one in case.entrants)
        slight = case.bars * TRIMMED_BESIDE_ONCE if beside_once else max(case.bars * TRIMMED, FEWEST_WINDOWS)
        return max(min(room, MOST_REPEATS, int(slight)), 1)

    def _checks(self, working: list[Entrant]) -> dict[Entrant, dict[str, Any]]:
        """Where the oracle settles too little, all are held to the reference or, if that failed, another."""

        def check(entrants: list[Entrant], anchor: Entrant | None) -> list[dict[str, Any]]:
            sides = [("reference" if one == anchor else "subject", self.results[one]) for one in entrants]
            return Checker(self.case, self.expected, self.bars).check(sides)

        ordered = sorted(working, key=lambda one: (one.role != "reference", one.adapter))
        anchor = next((one for one in ordered if not check([one], one)[0]["divergence"]), None)
        return dict(zip(working, check(working, anchor), strict=True))

    def _wrong_repeats(self, entrants: list[Entrant]) -> dict[Entrant, dict[str, Any]]:
        """Hold every repeat to what its own engine gives for that window in another process.

        That process has no warm-up and takes the windows backwards, so it cannot remember the same things.
        It runs some more of them, which later heats may need.
        """
        own = {one: self.results[one].reply.fingerprints for one in entrants}
        if not any(own.values()):
            return {}
        scale = scale_of(self.bars())
        every = windows.for_repeats(len(self.bars()), max(pace.trimmed for pace in self.paces.values()))

        def first_wrong(one: Entrant) -> windows.Window | None:
            known = self.notes.fresh.get(one.adapter, {})
            pairs = (
                (window, known.get(str(window)), got) for window, got in zip(every, own[one], strict=False)
            )
            return next((w for w, fresh, got in pairs if fresh is None or not alike(got, fresh, scale)), None)

        longest_last = sorted(filter(first_wrong, entrants), key=lambda one: len(own[one]))
        asked = {one.adapter: (one, every[: 2 * len(own[one])][::-1]) for one in longest_last}
        with temporary_folder() as top, ExitStack() as stack:
            fresh = {
                name: self._process(stack, top, one, windows=some) for name, (one, some) in asked.items()
            }
            side_by_side(((one, _begin(one, Step.ENDED)) for one in fresh.values()), self.at_once)
        replies = {name: one.result.reply for name, one in fresh.items() if one.result}
        for name, reply in replies.items():
            self.notes.fresh[name] = dict(zip(map(str, asked[name][1]), reply.fingerprints, strict=False))
        found: dict[Entrant, dict[str, Any]] = {}
        for one in entrants:
            if window := first_wrong(one):
                failure = replies[one.adapter].columns
                why = failure.get("error") and f"a fresh process, given its repeats' bars, {failure['error']}"
                found[one] = {"divergence": why or REMEMBERS.format(window), "parity": gates.FAIL}
                found[one] |= {"killed": failure.get("killed")}
        return found


def _begin(process: Process, until: Step = Step.READY) -> Iterator[Step]:
    process.begin()
    yield until


def _end(process: Process) -> Iterator[Step]:
    process.child.resume()
    process.child.go()
    yield Step.ENDED
