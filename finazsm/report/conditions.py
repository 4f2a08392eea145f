"""Under what conditions the figures were taken, and the notices when those were not uniform."""

import json
from collections.abc import Iterable
from statistics import median

from finazsm.engines.caveats import from_shared_code
from finazsm.engines.registry import title
from finazsm.judge.outcome import changed
from finazsm.judge.samples import Sample
from finazsm.language import lookup
from finazsm.plan.model import Plan, Slice
from finazsm.plan.wording import data_words
from finazsm.report.document import Block, Row, Section, Table, Text, Verbatim
from finazsm.report.measured import (
    distinct,
    engine_versions,
    grouped,
    harness_versions,
    samples,
)
from finazsm.report.phrases import memory, time
from finazsm.report.results import Results
from finazsm.words import count, duration, listed, size

MACHINE = {"kernel": "Kernel", "cpus": "CPUs", "governor": "Governor", "turbo": "Turbo", "smt": "SMT"}


def _numbered(word: str, values: list[str]) -> str:
    if len(values) < 2:
        return "".join(values) or "unknown"
    return "; ".join(f"{word} {place}: {value}" for place, value in enumerate(values, 1))


def notices(results: Results) -> list[Text]:
    said = list(results.plan.warnings)
    if results.unfinished:
        said.append(
            f"This campaign is half-finished: {len(results.plan.cases) - len(results.unfinished):,} of "
            f"{count(len(results.plan.cases), 'case')} measured. Run it again to measure the rest."
        )
    if len(hosts := results.distinct("host_fingerprint")) > 1:
        said.append(
            f"The cases come from {len(hosts)} hosts. Each published ratio was taken on one host. Absolute "
            "times are grouped by host, and cannot be compared across hosts."
        )
    if len(harnesses := harness_versions(results)) > 1:
        said.append(
            f"finazsm itself ran in {len(harnesses)} versions ({_numbered('harness', harnesses)}). "
            "Each row names its own. Sentences and plots that span several cases may mix them."
        )
    said += [
        f"{title(adapter)} ran in {len(versions)} versions ({_numbered('version', versions)}). "
        "They are kept apart."
        for adapter, versions in engine_versions(results).items()
        if len(versions) > 1
    ]
    for adapter, rows in grouped(samples(results), lambda row: row.adapter).items():
        if (names := changed(rows)) and len(hosts) == 1:
            said.append(
                f"Code that {title(adapter)} loads changed during the campaign: {', '.join(names[:5])}."
            )
    return [Text(text, "warning") for text in said]


def _found(rows: Iterable[Sample], *names: str) -> list[str]:
    """Every value that the samples found for each condition."""
    seen = [json.loads(text) for text in distinct(row.conditions for row in rows)]
    return ["; ".join(distinct(one.get(name) or "unknown" for one in seen)) or "unknown" for name in names]


def _hosts(results: Results) -> Table:
    by_host, rows = grouped(samples(results), lambda row: row.host_fingerprint), []
    for place, host in enumerate(results.distinct("host_fingerprint"), 1):
        ran = by_host[host]
        starts = distinct(row.container_startup_ns for row in ran)
        peak = max(distinct(row.cgroup_peak_bytes for row in ran), default=None)
        cells = [f"{place}", host.replace("|", ", "), *_found(ran, *MACHINE)]
        cells += [", ".join(distinct(row.image for row in ran)) or "none"]
        rows.append(Row([*cells, time(median(starts) if starts else None), memory(peak)]))
    headings = ["Host", "Fingerprint", *MACHINE.values(), "Image", "Container start-up", "Cgroup peak"]
    return Table(headings, rows)


def _adapters(results: Results) -> Table:
    by_adapter, rows = grouped(samples(results), lambda row: row.adapter), []
    for adapter, versions in engine_versions(results).items():
        ran = by_adapter[adapter]
        settings = distinct(line for text in distinct(r.settings for r in ran) for line in json.loads(text))
        cells = [
            title(adapter),
            adapter,
            _numbered("version", versions),
            *_found(ran, "threads", "allocator"),
        ]
        settings += from_shared_code((adapter, row.shared_code) for row in ran)
        if any(row.printed_bytes for row in ran):
            settings.append("It printed while it ran. That was captured, and is part of its time.")
        rows.append(Row([*cells, " ".join(settings) or "None stated."]))
    return Table(["Engine", "Name to type", "Versions", "Threads", "Allocator", "Settings and patches"], rows)


def _settings(results: Results) -> Table:
    plan = results.plan
    settings, limits = plan.settings, plan.thresholds
    fate = "withheld" if settings.quiet == "enforce" else "published with a mark"
    rows = {
        "finazsm": _numbered("harness", harness_versions(results)),
        "BENCH_CPUSET": ",".join(map(str, settings.cpuset)) if settings.cpuset else "not set",
        "BENCH_CPUS": f"{settings.cpus or 'not set'}",
        "BENCH_MEM_LIMIT": size(settings.mem_limit_bytes),
        "Time limit": f"{duration(settings.time_limit_s)} a case",
        "Order": f"Cases shuffled with seed {plan.order_seed}; a fresh process for every sample.",
        "Quiet policy": f"{settings.quiet}: a contaminated case is {fate}. "
        f"Each case waits up to {duration(settings.quiet_wait_s)} for quiet.",
        "Contaminated case": f"More than {limits.contaminated_share:.0%} of its measured rounds disturbed.",
        "Disturbed sample": f"Other processes' CPU over {limits.other_cpu_share:.0%} or steal over "
        f"{limits.steal_share:.0%} of its cores' time, and over {time(limits.tick_floor_ns)}; "
        f"run-queue wait over {limits.runqueue_share:.0%} of the timed region, and over "
        f"{time(limits.runqueue_floor_ns)}; throttling over {time(limits.throttled_ns)}; "
        f"or more than {limits.swapped_pages} pages swapped. In turns, only steal and swapping count.",
    }
    return Table(["Setting", "Value"], [Row([*row]) for row in rows.items()])


def _data(plan: Plan) -> list[Block]:
    sources = [
        Row([s.symbol, f"{s.bars:,}", f"{s.dropped:,}", f"{s.rounded:,}", s.data_hash, " ".join(s.notes)])
        for s in plan.sources
    ]
    slices = []
    for part in sorted(plan.slices.values(), key=lambda s: (s.symbol, s.start, s.stop, s.id)):
        cut = [
            f"{data_words(part.symbol, True)}: {part.symbol}" if part.synthetic else part.symbol,
            f"{part.start:,} to {part.stop:,}",
        ]
        cut[0] += f", with {listed(part.columns)}" * bool(part.columns)
        slices.append(Row([*cut, part.timeframe or "as it is", f"{part.bars:,}", part.data_hash]))
    origin = "All data is synthetic, and seeded." if plan.data is None else f"Read from {plan.data}."
    headings = ["Symbol", "Bars", "Dropped", "Rounded", "Hash", "Notes"]
    return [
        Text(f"{origin} Its hash is {plan.data_hash}."),
        *([Table(headings, sources, "Series")] if sources else []),
        Table(["Symbol", "Cut", "Time frame", "Bars", "Hash"], slices, "Slices"),
        *map(Text, distinct(_portfolio(part) for part in plan.slices.values() if part.assets)),
    ]


def _portfolio(part: Slice) -> str | None:
    if part.synthetic:
        return None
    if part.own_dates:
        stamps = count(part.bars, "timestamp")
        return f"The portfolio of {', '.join(part.assets)} runs on each asset's own dates: {stamps} in all."
    each = ", ".join(f"{symbol} {lost:,}" for symbol, lost in part.left_out.items())
    lost = f"{count(sum(part.left_out.values()), 'bar')} at other times left out ({each})"
    return (
        f"The portfolio of {', '.join(part.assets)} runs on the timestamps that they all share, "
        f"with {lost if part.left_out else 'no bar left out'}."
    )


def _strategies(plan: Plan) -> list[Block]:
    blocks: list[Block] = []
    for (name, file), strategy in sorted(plan.strategies.items(), key=lambda pair: str(pair[0])):
        if strategy.definition and file:
            blocks += [
                Text(f"{name} [{file[:6]}], as the plan froze it:"),
                Verbatim(strategy.definition.text),
            ]
        elif strategy.definition:
            blocks.append(Text(f"{strategy.title} is the built-in strategy {lookup.ids()[name]}."))
    return blocks


def conditions(results: Results) -> list[Block]:
    bounds = Text(
        "Peak memory is that of the sample's own process, without its workers. The cgroup peak is only an "
        "upper bound on a sample's memory: it covers the group's whole life, all its members and their "
        "page cache. Neither the process's start-up nor the container's is part of any timed figure.",
        "note",
    )
    return [
        Section("Hosts", [_hosts(results), bounds]),
        Section("Engines", [_adapters(results)]),
        Section("Limits and quiet", [_settings(results)]),
        Section("Data", _data(results.plan)),
        *([Section("Strategies", used)] if (used := _strategies(results.plan)) else []),
    ]
