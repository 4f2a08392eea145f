"""A check's result in words, as Markdown and as JSON. A terminal shows the same parts as the Markdown."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields
from typing import Any

from finazsm.answer import Grid, Part, Preformatted
from finazsm.engines.protocol import STAGES
from finazsm.judge.sequential import ERROR, Decision, fewest_rounds
from finazsm.judge.stats import Interval
from finazsm.plan.model import Method
from finazsm.regression.check import Check, Measured
from finazsm.regression.costs import COSTS, Judged, Limits
from finazsm.report.phrases import ABSENT
from finazsm.words import count, nanoseconds, size

NAMED_FILES = 6
HOW: dict[str, str] = {Method.TURNS: "in turns", Method.ALONE: "alone"}


def change(ratio: float) -> str:
    return f"{ratio:,.2f}×" if ratio >= 2 else f"{100 * (ratio - 1):+.1f} %".replace("-", "−")


def _bounded(ratio: Interval) -> str:
    if ratio.high is None:
        return f"{change(ratio.median)} (no interval yet)"
    low = "at most" if ratio.low is None else f"{change(ratio.low)} to"
    return f"{change(ratio.median)} ({low} {change(ratio.high)})"


def _some(names: Sequence[str]) -> str:
    more = len(names) - NAMED_FILES
    return ", ".join(names[:NAMED_FILES]) + (f" and {more:,} more" if more > 0 else "")


def _what_differed(check: Check) -> str:
    if check.differing:
        return f"Loaded files that differ: {_some(check.differing)}."
    if not check.trees.changed:
        return "The working tree has no change from the base."
    built = "" if check.trees.building_ns else " If one of those is compiled, pass --build."
    return f"Both sides loaded the same code. Changed, but not loaded: {_some(check.trees.changed)}.{built}"


def _costs(one: Measured) -> Grid:
    rows = [
        [
            f"{count(one.rounds, 'round')} {HOW[one.method or '']}",
            "Base",
            "Working tree",
            "Change",
            "Limit",
            "Outcome",
        ]
    ]
    for found in one.costs:
        show = size if found.cost.kind == "memory" else nanoseconds
        decision = "worse" if found.decision is Decision.SLOWER else found.decision
        rows.append(
            [
                found.cost.words,
                show(found.base),
                show(found.work),
                _bounded(found.ratio),
                change(found.threshold),
                decision,
            ]
        )
        for stage in STAGES if found.cost.words == "first run" else ():
            if (name := f"{stage}_ns") in one.base or name in one.work:
                cells = (nanoseconds(side[name]) if name in side else ABSENT for side in (one.base, one.work))
                rows.append([f"  {stage}", *cells, "", "", ""])
    return Grid(rows[0], rows[1:])


def _functions(one: Measured) -> Grid:
    rows = [["Function, under the profiler", "Base", "Working tree", "Change"]]
    for f in one.functions:
        times = (nanoseconds(value) if value else ABSENT for value in (f.base_ns, f.work_ns))
        grew = f.work_ns - f.base_ns
        rows.append([f"{f.name} ({f.file})", *times, f"{'+' if grew > 0 else '−'}{nanoseconds(abs(grew))}"])
    return Grid(rows[0], rows[1:])


def _each(found: Sequence[Judged], relation: str) -> str:
    return "; ".join(
        f"{one.cost.words} {_bounded(one.ratio)}, {relation} the threshold of {change(one.threshold)}"
        for one in found
    )


def sentence(check: Check) -> str:
    one, base, several = check.worst, check.trees.base.title, len(check.measured) > 1
    where = f" for {one.title}" * several
    same = "the same answers" if one.fills is None else f"the same {count(one.fills, 'fill')}"
    gives = f"Against {base}, the working tree gives {same}{where}"
    match check.decision:
        case Decision.DIFFERENT:
            moved = f" These figures changed: {_some(list(one.figures))}." * bool(one.figures)
            return f"The working tree's answer{where} is not that of {base}, so no time is compared.{moved}"
        case Decision.SLOWER:
            grown = [f for f in one.functions[:1] if f.work_ns > f.base_ns]
            cause = "".join(f" The time grew most in {f.name} ({f.file})." for f in grown)
            return f"{gives} at a higher cost: {_each(one.having(Decision.SLOWER), 'above')}.{cause}"
        case Decision.PASS if several:
            return (
                f"Against {base}, every workload keeps its answer, and every cost stays below its threshold."
            )
        case Decision.PASS:
            return f"{gives}, and no cost is above its threshold: {_each(one.costs[:1], 'below')}."
    undecided = one.having(Decision.INCONCLUSIVE)
    tests = len(check.measured) * (len(COSTS) if any(found.looks_worse for found in undecided) else 1)
    if one.rounds < (needed := fewest_rounds(tests)):
        return (
            f"The budget ran out{where} after {count(one.rounds, 'round')}, and a decision takes {needed}. "
            "Raise --budget, or lower --bars."
        )
    return (
        f"{gives}, but {one.rounds:,} rounds leave in doubt: {_each(undecided, 'too near')}. Raise --budget."
    )


def parts(check: Check) -> Iterator[Part]:
    yield _what_differed(check)
    detailed = [one for one in check.measured if one.decision in (Decision.SLOWER, Decision.DIFFERENT)]
    for one in detailed or [check.worst]:
        if one.difference:
            yield Preformatted(f"{one.title}, {one.difference}")
            continue
        yield f"{one.title}:"
        yield _costs(one)
        if one.functions:
            yield _functions(one)
    if len(check.measured) > 1:
        rows = [
            [m.title, _bounded(m.costs[0].ratio) if m.costs else ABSENT, m.decision] for m in check.measured
        ]
        yield Grid(["Workload", "Time against the base", "Outcome"], rows)


def markdown(check: Check) -> str:
    """The answer comes first here, and last in a terminal: in both, where the eye lands."""
    from finazsm.report.render import fenced, markdown  # it imports Matplotlib

    def shown(part: Part) -> str:
        if not isinstance(part, Grid):
            return fenced(part) if isinstance(part, Preformatted) else markdown(part)
        head, *rows = (f"| {' | '.join(map(markdown, row))} |" for row in (part.headings, *part.rows))
        return "\n".join([head, "|---" * len(part.headings) + "|", *rows])

    differed, *details = parts(check)
    rate = (
        f"An engine with no cost above its threshold is called slower in at most {100 * ERROR:g} % of "
        "checks, and one with a cost at or above it passes no more often."
    )
    every = sentence(check), *details, differed, rate
    title = f"### {markdown(check.trees.work.name)}: {check.decision}"
    return "\n\n".join([title, *map(shown, every)]) + "\n"


def _interval(ratio: Interval | None) -> dict[str, Any]:
    found = asdict(ratio) if ratio else dict.fromkeys(("median", "low", "high", "coverage"))
    return {"ratio": found.pop("median"), **found}


def _worse(measured: Sequence[Measured]) -> list[str]:
    kinds = {found.cost.kind for one in measured for found in one.having(Decision.SLOWER)}
    return [kind.name for kind in fields(Limits) if kind.name in kinds]


def _finite(value: float | None) -> float | None:
    """JSON has no NaN."""
    return value if value is not None and math.isfinite(value) else None


def _workload(one: Measured) -> dict[str, Any]:
    judged = [
        {"kind": c.cost.kind, "name": c.cost.words, "base": c.base, "work": c.work, "threshold": c.threshold}
        | _interval(c.ratio)
        | {"outcome": c.decision}
        for c in one.costs
    ]
    named = {
        name: getattr(one, name)
        for name in ("title", "rounds", "method", "fills", "difference", "work", "base")
    }
    return (
        {"outcome": one.decision, "worse": _worse([one])}
        | _interval(one.costs[0].ratio if one.costs else None)
        | named
        | {
            "figures": {
                name: {"base": _finite(old), "work": _finite(new)} for name, (old, new) in one.figures.items()
            }
        }
        | {"costs": judged, "functions": list(map(asdict, one.functions))}
    )


def fields_of(check: Check) -> dict[str, Any]:
    """Those of the command's JSON."""
    return {
        "outcome": check.decision.value,
        "summary": sentence(check),
        "adapter": check.trees.work.name,
        "base": check.trees.commit,
        "worse": _worse(check.measured),
        "threshold": check.limits.repeats,
        "thresholds": check.limits,
        "error_rate": round(ERROR, 6),
        "changed": check.trees.changed,
        "differing": check.differing,
        "workloads": [_workload(one) for one in check.measured],
    }
