"""The record of the cases: their figures, rounds and gates, what was withheld, and every attempt."""

import re
from datetime import UTC, datetime

from finazsm.engines.protocol import STAGES
from finazsm.engines.registry import title
from finazsm.judge import quiet, stats
from finazsm.judge.heats import NO_RATIO
from finazsm.judge.outcome import Speedup, column
from finazsm.judge.samples import Sample
from finazsm.plan.model import HOW, ROLES, Case, Method, Plan
from finazsm.plan.scenarios import SCENARIOS
from finazsm.plan.schedule import checked_candidates
from finazsm.plan.wording import about
from finazsm.plan.work import Sweep
from finazsm.report.document import Block, Row, Section, Table, Text, Verbatim
from finazsm.report.league import verdict
from finazsm.report.measured import Measured, distinct, facets, grouped
from finazsm.report.phrases import ABSENT, bare, factor, memory, pair, time
from finazsm.report.results import Attempt, Results
from finazsm.words import count, listed, ratio

SIDE = ["Side", "Median", "IQR", "P95", "Start-up", "Peak memory", "Fills", "Stages"]


def _side(item: Measured, role: str) -> list[str]:
    outcome = item.outcome
    times = [ABSENT] * 3
    if spread := outcome.spread(role):
        times = [time(spread.median), time(spread.iqr), time(spread.p95) + "†" * (not spread.p95_reliable)]
    stages = ((stage, outcome.median(role, f"{stage}_ns")) for stage in STAGES)
    fills = outcome.median(role, "fills")
    return [
        item.names[role],
        *times,
        time(outcome.median(role, "startup_ns")),
        memory(outcome.median(role, "rss_peak_bytes")),
        ABSENT if fills is None else f"{fills:,.0f}",
        ", ".join(f"{stage} {time(taken)}" for stage, taken in stages if taken is not None) or ABSENT,
    ]


def _title(item: Measured) -> str:
    return f"{item.names['subject']}{' against itself' * item.case.is_control}: {item.about()}"


def _timed_row(item: Measured) -> Row:
    speedup, figures = item.outcome.speedup, [ABSENT, ABSENT]
    if speedup.value is not None:
        value = bare(stats.Interval(speedup.value, speedup.low, speedup.high))
        figures = [factor(item.ratio, coverage=True) + ", steady-state" * item.steady, value]
    return Row([_title(item), *figures, verdict(item)], [_side(item, role) for role in ROLES], item)


def _parity_row(item: Measured) -> Row:
    result = f"FAIL: {item.outcome.speedup.reason}" if item.withheld else "PASS"
    _, taken, *_, fills, _ = _side(item, "subject")
    against = ", ".join(filter(None, (item.names["reference"], item.harness)))
    return Row([_title(item), result, against, fills, taken], item=item)


def case_tables(found: list[Measured]) -> list[Block]:
    """One scenario's cases, a table for each host."""
    tables: list[Block] = []
    for host, group in sorted(grouped(found, lambda item: item.host).items()):
        if not group[0].case.timed:
            headings, row = ["Check", "Parity", "Against", "Fills", "Time"], _parity_row
        else:
            headings, row = ["Subject and workload", "Paired ratio", "Value", "Verdict", *SIDE], _timed_row
        tables.append(Table(headings, list(map(row, group)), host and f"On {host}", names_cases=True))
    sizes = [e.candidates for e in found if e.case.has_oracle and isinstance(e.case.work, Sweep)]
    if largest := max(sizes, default=0):
        said = (
            "In a sweep, the two sides must agree on all settings and on the best, and the oracle checks "
            f"{len(checked_candidates(largest))} of them (all, in a smaller sweep)."
        )
        tables.append(Text(said, "note"))
    if own := sorted({item.case.work.name for item in found if not item.case.has_oracle}):
        tables.append(Text(f"There is no oracle for {listed(own)}: the two sides check each other.", "note"))
    return tables


def _short(value: str | None) -> str:
    return "missing" if value is None else re.sub(r"^([0-9a-f]{12})[0-9a-f]{52}$", r"\1…", value)


def _round(plan: Plan, item: Measured, samples: list[Sample]) -> Row:
    times = {
        role: own[0]
        for role in ROLES
        if (own := column(samples, role, "repeat_ns" if samples[0].in_turns else "wall_ns"))
    }
    probes = [quiet.exceeded(sample, plan.thresholds, item.case.cores) for sample in samples]
    causes = distinct(quiet.CAUSES[name] for probe in probes for name, over in probe.items() if over)
    unknown = any(None in probe.values() for probe in probes)
    share = times["subject"] / times["reference"] if item.published else None
    first = samples[0]
    return Row(
        [
            f"{first.round}{' (warm-up)' * first.warmup}{' (repeats, in turns)' * first.in_turns}",
            first.role,
            *(time(times.get(role)) for role in ROLES),
            ABSENT if share is None else ratio(share, share, share),
            ", ".join(causes) or ("unknown" if unknown else "no"),
        ]
    )


def detail(plan: Plan, item: Measured) -> Section:
    """All that is known of one case."""
    outcome = item.outcome
    rounds = grouped(outcome.rows, lambda sample: (sample.round, sample.method))
    gates = [
        Row(
            [found.gate.name, "pass" if found.passed else "FAIL", " against ".join(map(_short, found.values))]
        )
        for found in outcome.findings
    ]
    how = HOW[Method(outcome.speedup.method)] + ", in heats with other engines" * item.case.in_heats
    blocks: list[Block] = [
        Text(", ".join(filter(None, (item.about(), item.host, item.harness)))),
        *(_why_withheld(item) if item.withheld else [Text(item.case.id)]),
        Text(f"Method: {how}. The machine was {outcome.contamination}."),
        Table(
            ["Round", "First", "Subject", "Reference", "Ratio", "Disturbed"],
            [_round(plan, item, samples) for samples in rounds.values()],
            "Rounds, in running order",
        ),
        Table(["Gate", "Result", "Found"], gates, "Gates"),
    ]
    return Section(pair(item), blocks)


def _why_withheld(item: Measured) -> list[Block]:
    outcome = item.outcome
    gates = ", ".join(outcome.speedup.failed_gates) or "none"
    return [
        Text(f"Withheld: {outcome.speedup.reason}", "warning"),
        Text(f"Failed gates: {gates}. Case: {item.case.id}"),
        *([Verbatim(outcome.divergence)] if outcome.divergence else []),
    ]


def withheld(found: list[Measured]) -> list[Block]:
    return [Section(f"{pair(e)}: {e.about()}", _why_withheld(e), item=e) for e in found if e.withheld]


def _result(attempt: Attempt, case: Case) -> str:
    if attempt.speedup is None:
        return "interrupted"
    was = Speedup(**attempt.speedup)
    if case.is_heat:
        return ", ".join(
            filter(
                None,
                (
                    "measured" if was.reason == NO_RATIO else was.reason,
                    "contaminated" * bool(was.contaminated),
                ),
            )
        )
    if was.paired is None:
        return "parity PASS" if not (case.timed or was.failed_gates) else f"withheld: {was.reason}"
    figure = factor(stats.Interval(was.paired, was.low, was.high, was.coverage), coverage=True)
    return ", ".join(filter(None, (figure, was.verdict, "contaminated" if was.contaminated else "")))


def attempts(results: Results) -> list[Block]:
    rows = []
    for case in results.plan.cases:
        tries = results.attempts.get(case.id, [])
        if len(tries) > 1:
            lines = [
                [
                    f"{attempt.number}",
                    f"{datetime.fromtimestamp(attempt.started_at_ns // 10**9, UTC):%Y-%m-%d %H:%M:%S}",
                    _result(attempt, case),
                ]
                for attempt in tries
            ]
            whose = f"Heat {case.heat + 1}" if case.is_heat else title(case.subject)
            rows.append(
                Row(
                    [f"{whose}: {about(facets(results.plan, case))}", case.id, f"{len(tries)}"],
                    lines,
                )
            )
    if not rows:
        return []
    return [
        Text(f"Attempted more than once: {count(len(rows), 'case')}. The report uses the last attempt."),
        Table(["Subject and workload", "Case", "Attempts", "Attempt", "Started (UTC)", "Result"], rows),
    ]


def skipped(plan: Plan) -> list[Block]:
    rows = [Row([SCENARIOS[one.scenario].name, one.reason, one.code]) for one in plan.declarations]
    return [Table(["Scenario", "What was not run, and why", "Code"], rows)] if rows else []
