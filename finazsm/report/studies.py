"""Questions that belong to no scenario, answered whenever a campaign holds the samples."""

from finazsm.adapters.protocol import CacheMode
from finazsm.judge import stats
from finazsm.plan.model import ROLES
from finazsm.plan.work import Backtest
from finazsm.report.document import Answer, Block, Text
from finazsm.report.items import Item, on_host
from finazsm.report.phrases import bounded, count, factor, judged, memory, pair, rivals

CHUNKS = "Does feeding Nautilus in chunks pay, in time or in memory?"
LEDGER = "Would a native ledger pay?"
CONTROLS = "Does an adapter tie with itself?"


def _complete(item: Item, name: str) -> bool:
    return all(len(item.outcome.column(role, name)) == len(item.outcome.column(role)) for role in ROLES)


def chunks(found: list[Item]) -> list[Block]:
    said = [
        f"{pair(item)} on {item.about()}. Time: {judged(item)}. Peak memory: {_memory(item)}."
        for item in rivals(found)
        if item.case.subject.replace("_CHUNKED", "") == item.case.reference
    ]
    return [Answer(CHUNKS, said)] if said else []


def _memory(item: Item) -> str:
    if not _complete(item, "rss_peak_bytes"):
        return "unknown"
    share = item.outcome.paired("rss_peak_bytes")
    word = {"faster": "less", "slower": "more", None: "no verdict"}.get(share.verdict, share.verdict)
    peaks = " against ".join(memory(item.outcome.median(role, "rss_peak_bytes")) for role in ROLES)
    return f"{factor(share)}, {word}: {peaks}"


def ledger(found: list[Item]) -> list[Block]:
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
    if not fit:
        return []
    item = max(fit, key=lambda item: item.case.bars)
    simulated, whole = (
        [a + b for a, b in zip(*(item.outcome.column(role, name) for role in ROLES), strict=True)]
        for name in ("simulate_ns", "wall_ns")
    )
    shares = [part / total for part, total in zip(simulated, whole, strict=True)]
    share = bounded(stats.interval(shares), lambda value: f"{value:.1%}")
    gain = factor(stats.interval([1 / (1 - value) for value in shares]))
    sentence = (
        f"On {on_host(item.about(), item)}, the ledger takes {share} of VTA_PIPELINE's time. "
        f"A ledger that took no time would make the pipeline {gain} as fast, and none can do better."
    )
    return [Answer(LEDGER, [sentence], f"Its case is marked {item.noise}." if item.noise else "")]


def controls(found: list[Item]) -> list[Block]:
    """An A/A control's true ratio is 1, so a verdict on one is a false verdict."""
    every = [item for item in found if item.case.is_control and item.case.timed]
    tested = [item for item in every if item.published and item.ratio.verdict]
    if not tested:
        return [Answer(CONTROLS, ["Unknown: no A/A control has been published with an interval."])]
    false = [item for item in tested if item.ratio.verdict != "unresolved"]
    worst = max(tested, key=lambda item: max(item.ratio.median, 1 / item.ratio.median))
    sentence = (
        f"{'Not always' if false else 'Yes'}: {len(tested) - len(false)} of "
        f"{count(len(tested), 'A/A control')} unresolved, as a control should be. The farthest from 1 is "
        f"{worst.names['subject']} on {worst.about()}: {judged(worst)}."
    )
    lost = len(every) - len(tested)
    caveat = f"Left out, being withheld or without an interval: {count(lost, 'control')}." if lost else ""
    warnings = [
        Text(
            f"An A/A control has a verdict. {pair(item)} on {item.about()}: {judged(item)}. Chance "
            f"does this to {1 - (item.ratio.coverage or 0):.1%} of controls. Distrust differences as small.",
            warning=True,
        )
        for item in false
    ]
    return [Answer(CONTROLS, [sentence], caveat), *warnings]
