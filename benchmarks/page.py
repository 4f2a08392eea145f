"""The part of docs/performance.md between its markers, from results/figures/ and results/published/ alone."""

import json
from collections.abc import Iterator, Sequence
from inspect import cleandoc
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import import_csv
import kills
import overhead
import partners
import programs
import published
import race
import regress
import resolution
import setups
import strategies
from figure import ROOT, Figure

from finazsm.files import write_text
from finazsm.words import duration

PAGE, RESULTS = ROOT / "docs" / "performance.md", ROOT / "results"
BEGIN, END = "<!-- benchmarks/figures.py writes from here -->\n", "<!-- to here -->\n"
SECTIONS = (
    strategies.SECTION,
    programs.SECTION,
    race.SECTION,
    race.AGAINST_ITSELF,
    resolution.SECTION,
    partners.SECTION,
    regress.SECTION,
    regress.STOPPING_RULE,
    setups.SECTION,
    import_csv.SECTION,
    overhead.SECTION,
    kills.SECTION,
)
FIGURES = [*(figure for section in SECTIONS for figure in section.figures), *published.FIGURES]
Record = dict[str, Any]  # a figure's file


def file_of(figure: Figure, results: Path) -> Path:
    return results / "figures" / f"{figure.name}.json"


def stored(figure: Figure, results: Path) -> Record | None:
    file = file_of(figure, results)
    return json.loads(file.read_text(encoding="utf-8")) if file.exists() else None


def processor(fingerprint: str) -> str:
    return fingerprint.split("|")[3]


def table(rows: Sequence[dict[str, str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (rows[0], *(row.values() for row in rows))]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def shown(figure: Figure, results: Path) -> str:
    """Its rows, for the terminal."""
    rows = (stored(figure, results) or {})["rows"]
    section = next((section for section in SECTIONS if figure in section.figures), None)
    return table([section.cells(row) for row in rows]) if section else json.dumps(rows)


def _campaign(folder: Path, origin: dict[str, str]) -> dict[str, str]:
    found, plan = (json.loads((folder / f"{name}.json").read_bytes()) for name in ("campaign", "plan"))
    spans = [one["high"] / one["low"] for one in found["speedups"] if one["low"]]
    withheld = sum(not one["published"] for one in found["speedups"])
    return {
        "Report": f"[{origin['figure']}](../results/published/{folder.name}/report.md)",
        "Cases": f"{found['n_cases']:,}",
        "Samples": f"{found['n_samples']:,}",
        "Duration": duration(found["elapsed_ns"] / 1e9),
        "Its estimate": duration(plan["estimate_s"]),
        **race.span_cells(spans),
        "Ratios withheld": f"{withheld} of {len(found['speedups'])}",
        "Parts skipped": str(len(found["declarations"])),
        "Measured at": f"`{origin['commit']}`, {processor(found['hosts'][0])}",
    }


def _campaigns(results: Path) -> Iterator[str]:
    if origins := published.origins(results):
        yield "## The published campaigns"
        yield cleandoc(published.METHOD)
        yield table([_campaign(folder, origin) for folder, origin in origins.items()])
        yield table([{"Report": one["figure"], "Command": f"`{one['command']}`"} for one in origins.values()])
        yield from (one["note"] for one in origins.values() if one.get("note"))


def _machine(machine: dict[str, Any], records: Sequence[Record]) -> dict[str, str]:
    dates = sorted(record["date"] for record in records if record["machine"] == machine)
    return {
        "Hardware": f"{machine['cores']} cores of {machine['processor']}, {machine['memory_gib']} GiB",
        "Software": ", ".join(f"{name} {version}" for name, version in machine["versions"].items()),
        "Dates": " to ".join(dict.fromkeys((dates[0], dates[-1]))),
    }


def _sections(results: Path) -> Iterator[str]:
    taken = [(one, record) for one in SECTIONS for f in one.figures if (record := stored(f, results))]
    records, machines = sorted((record for _, record in taken), key=lambda record: record["date"]), []
    for record in records:
        machines += [record["machine"]] * (record["machine"] not in machines)

    def letter(machine: dict[str, Any]) -> str:
        return ascii_uppercase[machines.index(machine)]

    for section in SECTIONS:
        if rows := [
            section.cells(row) | {"Measured at": f"`{record['commit']}`, {letter(record['machine'])}"}
            for one, record in taken
            if one is section
            for row in record["rows"]
        ]:
            yield from (f"## {section.title}", cleandoc(section.method), table(rows))
    if machines:
        yield "## The machines"
        yield table([{"Machine": letter(one)} | _machine(one, records) for one in machines])


def tables(results: Path) -> str:
    return "\n" + "".join(f"{part}\n\n" for part in (*_campaigns(results), *_sections(results)))


def text(results: Path = RESULTS) -> str:
    before, rest = PAGE.read_text(encoding="utf-8").split(BEGIN)
    return f"{before}{BEGIN}{tables(results)}{END}{rest.split(END)[1]}"


def write() -> None:
    write_text(PAGE, text())
