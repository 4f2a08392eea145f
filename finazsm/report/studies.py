"""Questions that belong to no scenario, answered whenever a campaign holds the samples."""

from finazsm.adapters.protocol import CacheMode
from finazsm.judge import stats
from finazsm.judge.samples import ROLES
from finazsm.report.document import Answer, Block, Text
from finazsm.report.entries import Entry, on_host
from finazsm.report.phrases import bounded, count, factor, judged, memory, pair, rivals

CHUNKS = "Does feeding Nautilus in chunks pay, in time or in memory?"
LEDGER = "Would a native ledger pay?"
CONTROLS = "Does an adapter tie with itself?"


def _complete(entry: Entry, name: str) -> bool:
    return all(len(entry.outcome.column(role, name)) == entry.case.rounds for role in ROLES)


def chunks(found: list[Entry]) -> list[Block]:
    said = [
        f"{pair(entry)} on {entry.workload()}. Time: {judged(entry)}. Peak memory: {_memory(entry)}."
        for entry in rivals(found)
        if entry.case.subject.replace("_CHUNKED", "") == entry.case.reference
    ]
    return [Answer(CHUNKS, said)] if said else []


def _memory(entry: Entry) -> str:
    if not _complete(entry, "rss_peak_bytes"):
        return "unknown"
    share = entry.outcome.paired("rss_peak_bytes")
    word = {"faster": "less", "slower": "more", None: "no verdict"}.get(share.verdict, share.verdict)
    peaks = " against ".join(memory(entry.outcome.median(role, "rss_peak_bytes")) for role in ROLES)
    return f"{factor(share)}, {word}: {peaks}"


def ledger(found: list[Entry]) -> list[Block]:
    """Amdahl's bound: the gain if the ledger took no time at all."""
    fit = [
        entry
        for entry in found
        if entry.published
        and entry.case.subject == entry.case.reference == "VTA_PIPELINE"
        and entry.case.cache_mode == CacheMode.WARM_DATA
        and entry.case.strategy
        and not entry.case.candidates
        and _complete(entry, "simulate_ns")
    ]
    if not fit:
        return []
    entry = max(fit, key=lambda entry: entry.case.bars)
    simulated, whole = (
        [a + b for a, b in zip(*(entry.outcome.column(role, name) for role in ROLES), strict=True)]
        for name in ("simulate_ns", "wall_ns")
    )
    shares = [part / total for part, total in zip(simulated, whole, strict=True)]
    share = bounded(stats.interval(shares), lambda value: f"{value:.1%}")
    gain = factor(stats.interval([1 / (1 - value) for value in shares]))
    sentence = (
        f"On {on_host(entry.workload(), entry)}, the ledger takes {share} of VTA_PIPELINE's time. "
        f"A ledger that took no time would make the pipeline {gain} as fast, and none can do better."
    )
    return [Answer(LEDGER, [sentence], f"Its case is marked {entry.noise}." if entry.noise else "")]


def controls(found: list[Entry]) -> list[Block]:
    """An A/A control's true ratio is 1, so a verdict on one is a false verdict."""
    every = [entry for entry in found if entry.case.is_control and entry.case.scenario != "B00"]
    tested = [entry for entry in every if entry.published and entry.ratio.verdict]
    if not tested:
        return [Answer(CONTROLS, ["Unknown: no A/A control has been published with an interval."])]
    false = [entry for entry in tested if entry.ratio.verdict != "unresolved"]
    worst = max(tested, key=lambda entry: max(entry.ratio.median, 1 / entry.ratio.median))
    sentence = (
        f"{'Not always' if false else 'Yes'}: {len(tested) - len(false)} of "
        f"{count(len(tested), 'A/A control')} unresolved, as a control should be. The farthest from 1 is "
        f"{worst.names['subject']} on {worst.workload()}: {judged(worst)}."
    )
    lost = len(every) - len(tested)
    caveat = f"Left out, being withheld or without an interval: {count(lost, 'control')}." if lost else ""
    warnings = [
        Text(
            f"An A/A control has a verdict. {pair(entry)} on {entry.workload()}: {judged(entry)}. Chance "
            f"does this to {1 - (entry.ratio.coverage or 0):.1%} of controls. Distrust differences as small.",
            warning=True,
        )
        for entry in false
    ]
    return [Answer(CONTROLS, [sentence], caveat), *warnings]
