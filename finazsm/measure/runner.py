"""Measuring one case: its rounds in order, every output checked, until they run out or a rule stops them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from pathlib import Path

from finazsm.judge import gates
from finazsm.judge.outcome import Outcome, judge
from finazsm.judge.samples import Sample, round_of
from finazsm.market.bars import load
from finazsm.measure.checker import Checker
from finazsm.measure.child import SampleResult
from finazsm.measure.repeats import RepeatChecker
from finazsm.measure.round import Sampler
from finazsm.plan.model import Case, Method, Plan
from finazsm.plan.work import Output

#: Asked after each round, with the outcome of the rounds so far: whether to stop there.
StoppingRule = Callable[[Outcome], bool]


def measure(
    plan: Plan,
    case: Case,
    data: Path,
    expected: Output | None,
    stop: StoppingRule | None = None,
    attempt: int = 1,
) -> Outcome:
    """A failure ends the case. Where `stop` does, the outcome's case has only the rounds that were run."""
    rows: list[Sample] = []
    for done, samples in enumerate(_rounds(Sampler(plan, case, data, attempt), expected), 1):
        rows += samples
        if any(sample.failed for sample in samples):
            break
        if stop and stop(so_far := judge(plan, case.cut_to(done), rows[:])):
            return so_far
    return judge(plan, case, rows)


def _rounds(sampler: Sampler, expected: Output | None) -> Iterator[list[Sample]]:
    """Each round's checked samples, in running order."""
    plan, case, bars = sampler.plan, sampler.case, cache(partial(load, sampler.data))
    checkers = Checker(case, expected, bars), RepeatChecker(sampler, bars)
    if case.timed and case.method == Method.ALONE:
        sampler.probes.wait_for_quiet(plan.thresholds, plan.settings.quiet_wait_s)
    numbers = range(len(case.sequence))
    for first in numbers[:: case.batch]:
        batch = sampler.run([slot for n in numbers[first : first + case.batch] for slot in round_of(case, n)])
        for _, done in groupby(batch, lambda one: one[0].round):
            yield _checked(list(done), *checkers)


def _checked(done: list[tuple[Sample, SampleResult]], first: Checker, repeats: RepeatChecker) -> list[Sample]:
    if any(sample.error for sample, _ in done):
        return [sample for sample, _ in done]
    checks = first.check([(sample.role, result) for sample, result in done])
    samples = [replace(sample, **check) for (sample, _), check in zip(done, checks, strict=True)]
    if not samples[-1].in_turns or any(sample.failed for sample in samples):
        return samples
    wrong = repeats.divergences({sample.role: result for sample, result in done})
    return [
        replace(one, divergence=wrong[one.role], parity=gates.FAIL)
        if one.in_turns and one.role in wrong
        else one
        for one in samples
    ]
