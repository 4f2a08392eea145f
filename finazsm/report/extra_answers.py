"""Questions that belong to no scenario, answered whenever a campaign holds the samples."""

from finazsm.engines.protocol import CacheMode
from finazsm.judge import stats
from finazsm.plan.model import ROLES, Plan
from finazsm.plan.work import Backtest
from finazsm.report.document import Section, Text, small_table
from finazsm.report.measured import Measured, on_host
from finazsm.report.phrases import bounded, factor, judged, memory, rivals

CHUNKS = "Does feeding Nautilus in chunks pay, in time or in memory?"
LEDGER = "Would a native ledger pay?"
PIPELINE_PLANS = ("full", "wp08b")  # the plans that study finazsm's own pipeline


def _complete(item: Measured, name: str) -> bool:
    return all(len(item.outcome.column(role, name)) == len(item.outcome.column(role)) for role in ROLES)


def chunks(found: list[Measured]) -> list[Section]:
    rows = [
        [item.about(), judged(item), _memory(item)]
        for item in rivals(found)
        if item.case.subject.replace("_CHUNKED", "") == item.case.reference
    ]
    table = small_table(["Work", "Time", "Peak memory"], rows, "In chunks, against all bars at once")
    return [Section(CHUNKS, [table], "chunks")] if rows else []


def _memory(item: Measured) -> str:
    if not _complete(item, "rss_peak_bytes"):
        return "unknown"
    peaks = " against ".join(memory(item.outcome.median(role, "rss_peak_bytes")) for role in ROLES)
    return f"{factor(item.outcome.paired('rss_peak_bytes'))}: {peaks}"


def ledger(plan: Plan, found: list[Measured]) -> list[Section]:
    """Amdahl's bound: the gain if the ledger took no time at all."""
    fit = [
        item
        for item in found
        if item.published
        and item.case.subject == item.case.reference == "VTA_PIPELINE"
        and item.case.cache_mode == CacheMode.WARM_DATA
        and isinstance(item.case.work, Backtest)
        and _complete(item, "simulate_ns")
    ]
    if not fit or plan.name not in PIPELINE_PLANS or plan.data:
        return []
    item = max(fit, key=lambda item: item.case.bars)
    simulated, whole = (
        [a + b for a, b in zip(*(item.outcome.column(role, name) for role in ROLES), strict=True)]
        for name in ("simulate_ns", "wall_ns")
    )
    shares = [part / total for part, total in zip(simulated, whole, strict=True)]
    share = bounded(stats.interval(shares), lambda value: f"{value:.1%}")
    sentence = (
        f"For {on_host(item.about(), item)}, the ledger, which turns decisions into fills, takes {share} of "
        "the VectorTA pipeline's time. No rewrite of it in native code could save more than that."
    )
    marks = [Text(f"Its case is marked: {item.noise}.", "note")] if item.noise else []
    return [Section(LEDGER, [Text(sentence), *marks], "ledger")]
