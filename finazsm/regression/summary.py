"""A check's result in words, as Markdown and as JSON. A terminal shows the same blocks as the Markdown."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from finazsm.judge.sequential import ERROR, Decision, fewest_rounds
from finazsm.plan.model import Method
from finazsm.regression.check import FIGURES, Check, Measured
from finazsm.report.phrases import ABSENT
from finazsm.words import count, nanoseconds, size

NAMED_FILES = 6
LABELS = {"wall_ns": "first run", "startup_ns": "start-up", "rss_peak_bytes": "peak memory"}
HOW: dict[str, str] = {Method.TURNS: "in turns", Method.ALONE: "alone"}
Table = list[list[str]]  # the headings first


class Verbatim(str):
    """Lines whose layout matters."""


Block = str | Verbatim | Table


def change(ratio: float) -> str:
    return f"{ratio:,.2f}×" if ratio >= 2 else f"{100 * (ratio - 1):+.1f} %".replace("-", "−")


def _bounded(one: Measured) -> str:
    if one.ratio is None:
        return ABSENT
    if one.ratio.low is None or one.ratio.high is None:
        return f"{change(one.ratio.median)} (no interval yet)"
    return f"{change(one.ratio.median)} ({change(one.ratio.low)} to {change(one.ratio.high)})"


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


def _figures(one: Measured) -> Table:
    rows = [[one.title, "Base", "Working tree"]]
    for name in FIGURES:
        show = size if name.endswith("bytes") else nanoseconds
        if name in one.base or name in one.work:
            cells = (show(side[name]) if name in side else ABSENT for side in (one.base, one.work))
            rows.append([LABELS.get(name, f"  {name.removesuffix('_ns')}"), *cells])
    return rows


def _functions(one: Measured) -> Table:
    rows = [["Function, under the profiler", "Base", "Working tree", "Change"]]
    for f in one.functions:
        times = (nanoseconds(value) if value else ABSENT for value in (f.base_ns, f.work_ns))
        grew = f.work_ns - f.base_ns
        rows.append([f"{f.name} ({f.file})", *times, f"{'+' if grew > 0 else '−'}{nanoseconds(abs(grew))}"])
    return rows


def sentence(check: Check) -> str:
    one, base, several = check.worst, check.trees.base.title, len(check.measured) > 1
    where, limit = f" for {one.title}" * several, f"the threshold of {change(check.threshold)}"
    same = "the same answers" if one.fills is None else f"the same {count(one.fills, 'fill')}"
    took = f"Against {base}, the working tree's time{where} is {_bounded(one)}"
    match check.decision:
        case Decision.DIFFERENT:
            return f"The working tree's answer{where} is not that of {base}, so no time is compared."
        case Decision.SLOWER:
            grown = [f for f in one.functions[:1] if f.work_ns > f.base_ns]
            cause = "".join(f" The time grew most in {f.name} ({f.file})." for f in grown)
            return f"{took} for {same}, above {limit}.{cause}"
        case Decision.PASS if several:
            return f"Against {base}, every workload keeps its answer and stays below {limit}."
        case Decision.PASS:
            return f"{took} for {same}, below {limit}."
    if one.rounds < (needed := fewest_rounds(len(check.measured))):
        return (
            f"The budget ran out{where} after {count(one.rounds, 'round')}, and a decision takes {needed}. "
            "Raise --budget, or lower --bars."
        )
    return f"{took}, which still includes {limit} after {one.rounds:,} rounds. Raise --budget."


def blocks(check: Check) -> Iterator[Block]:
    yield _what_differed(check)
    detailed = [one for one in check.measured if one.decision in (Decision.SLOWER, Decision.DIFFERENT)]
    for one in detailed or [check.worst]:
        if one.difference:
            yield Verbatim(f"{one.title}, {one.difference}")
            continue
        if one.functions:
            yield _functions(one)
        yield _figures(one)
    yield [["Workload", "Time against the base", "Rounds", "Outcome"]] + [
        [
            one.title,
            _bounded(one),
            f"{one.rounds:,} {HOW[one.method]}" if one.method else ABSENT,
            one.decision,
        ]
        for one in check.measured
    ]


def markdown(check: Check) -> str:
    """The answer comes first here, and last in a terminal: in both, where the eye lands."""
    from finazsm.report.render import fenced, markdown  # it imports Matplotlib

    def shown(block: Block) -> str:
        if not isinstance(block, list):
            return fenced(block) if isinstance(block, Verbatim) else markdown(block)
        head, *rows = (f"| {' | '.join(map(markdown, row))} |" for row in block)
        return "\n".join([head, "|---" * len(block[0]) + "|", *rows])

    differed, *details, outcomes = blocks(check)
    rate = (
        f"An engine at or below the threshold is called slower in at most {100 * ERROR:g} % of checks, "
        "and one at or above it passes no more often."
    )
    parts = sentence(check), outcomes, differed, *details, rate
    title = f"### {markdown(check.trees.work.name)}: {check.decision}"
    return "\n\n".join([title, *map(shown, parts)]) + "\n"


def _workload(one: Measured) -> dict[str, Any]:
    ratio = asdict(one.ratio) if one.ratio else dict.fromkeys(("median", "low", "high", "coverage"))
    named = {
        name: value for name, value in asdict(one).items() if name not in ("decision", "ratio", "differing")
    }
    return {"outcome": one.decision, "ratio": ratio.pop("median"), **ratio, **named}


def as_json(check: Check) -> dict[str, Any]:
    return {
        "outcome": check.decision,
        "summary": sentence(check),
        "adapter": check.trees.work.name,
        "base": check.trees.commit,
        "threshold": check.threshold,
        "error_rate": round(ERROR, 6),
        "changed": check.trees.changed,
        "differing": check.differing,
        "workloads": [_workload(one) for one in check.measured],
    }
