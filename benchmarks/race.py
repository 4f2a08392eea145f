"""How long a race takes, how narrow its intervals are, how well two races agree, and how often one errs."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from figure import ROOT, Figure, Job, NotTaken, Order, Row, Section, load, seconds
from noise import neighbour
from published import publish

from finazsm.campaign.race_plan import FIRST_LOOK
from finazsm.engines.builtin import BUILTINS

TWINS = """
from finazsm.engines import registry

class One(registry.load("RAPTORBT")):
    capabilities = ("exits", "shares", "portfolio")

class Two(One):
    pass
"""
MACD = "examples/strategies/macd.toml", "--data", "stocks/KO.parquet"
#: On the long series, these two would double the race's duration. The other races have them.
SLOW_FORMS = "BACKTRADER_USUAL", "BACKTESTING_PY_USUAL"
TOY = "--bars", "1500", "--rounds", "1", "--on-noise", "warn"


@dataclass(frozen=True)
class Raced:
    answer: dict[str, Any]
    first_table_s: float
    seconds: float

    @property
    def pairs(self) -> dict[tuple[str, str], dict[str, Any]]:
        """Those with a ratio."""
        return {(one["subject"], one["reference"]): one for one in self.answer["pairs"] if one["paired"]}

    def ratio(self, subject: str, reference: str) -> float | None:
        if (subject, reference) in self.pairs:
            return float(self.pairs[subject, reference]["paired"])
        return 1 / self.pairs[reference, subject]["paired"] if (reference, subject) in self.pairs else None

    def row(self, title: str, loud: bool = False) -> Row:
        spans = {" / ".join(names): p["high"] / p["low"] for names, p in self.pairs.items() if p["low"]}
        ran = [one for one in self.answer["engines"] if one["ran"]]
        return {
            "race": title,
            "loud": loud,
            "seconds": self.seconds,
            "first_table_s": self.first_table_s,
            "heats": self.answer["heats"],
            "fills": {one["adapter"]: one["fills"] for one in ran},
            "withheld": sorted({one["reason"] for one in self.answer["pairs"] if not one["paired"]}),
            "pairs": len(self.answer["pairs"]),
            "pairs_with_ratio": len(self.pairs),
            "spans": {names: round(span, 4) for names, span in spans.items()},
            "answer": self.answer["answer"],
        }


def lay_out(job: Job) -> None:
    """Give the data and the strategy files short relative names, which a campaign then records."""
    for folder in ("examples/strategies", "benchmarks"):
        Path(folder).mkdir(parents=True)
        for file in (ROOT / folder).glob("*.toml"):
            shutil.copy(file, folder)
    if job.stocks:
        Path("stocks").symlink_to(job.stocks)
    if job.long:
        Path(job.long.name).symlink_to(job.long)


def raced(job: Job, *arguments: str, toy_engines: str | None = "fused,raptorbt") -> Raced:
    toy = [*TOY, *["--engines", toy_engines or ""] * bool(toy_engines)]
    command = [sys.executable, "-m", "finazsm", "race", *arguments, *job.size([], toy), "--new", "--json"]
    began = time.monotonic()
    with tempfile.TemporaryFile() as answer:
        with subprocess.Popen(command, stdout=answer, stderr=subprocess.PIPE, text=True) as race:
            said = [(time.monotonic() - began, line) for line in race.stderr or ()]
        took = time.monotonic() - began
        answer.seek(0)
        if race.returncode:
            raise NotTaken("".join(line for _, line in said) + answer.read().decode())
        first_table_s = next(at for at, line in said if line.startswith(FIRST_LOOK))
        return Raced(json.load(answer), first_table_s, took)


def twice(job: Job) -> list[Row]:
    lay_out(job)
    one, other = raced(job, *MACD), raced(job, *MACD)
    both = ((one.ratio(*names), other.ratio(*names)) for names in one.pairs)
    gaps = [max(a / b, b / a) - 1 for a, b in both if a and b]
    agreement = {"median_gap": median(gaps), "widest_gap": max(gaps)} if gaps else {}
    return [one.row("macd.toml on KO"), other.row("The same again") | agreement]


def beside_the_neighbour(job: Job) -> list[Row]:
    lay_out(job)
    with neighbour(True):
        return [raced(job, *MACD).row("macd.toml on KO", loud=True)]


def to_publish(job: Job, title: str, arguments: Sequence[str], note: str = "", memory: str = "") -> list[Row]:
    lay_out(job)
    setting = {"BENCH_MEM_LIMIT": memory} if memory else {}
    os.environ.update(setting)
    found = raced(job, *arguments)
    if not found.pairs:
        raise NotTaken(f"The race has no ratio to publish: {found.row(title)['withheld']}")
    command = shlex.join([*map("=".join, setting.items()), "finazsm", "race", *arguments])
    publish(Path(found.answer["campaign"]), job, command, note)
    return [found.row(title)]


def dip(job: Job) -> list[Row]:
    arguments = "examples/strategies/dip.toml", "--data", "stocks", "--portfolio"
    return to_publish(job, "dip.toml on `STOCKS`", arguments)


def rotation(job: Job) -> list[Row]:
    note = (
        "The built-in `momentum-rotation` trades at each month's end, and `STOCKS` spans only three "
        "months.\nSo its race runs [the same rules](../benchmarks/daily-rotation.toml) at each day's end."
    )
    arguments = "benchmarks/daily-rotation.toml", "--data", "stocks", "--portfolio"
    return to_publish(job, "The daily rotation on `STOCKS`", arguments, note)


def long(job: Job) -> list[Row]:
    """It gets enough memory for all its engines to be alive at once, and so to take turns."""
    assert job.long
    engines = ",".join(name.lower() for name, row in BUILTINS.items() if row.races and name not in SLOW_FORMS)
    sweep = "--candidates", job.size("1000", "10")
    arguments = "ema-cross", "--data", job.long.name, *sweep, "--engines", engines
    return to_publish(job, "ema-cross on `LONG`, with a sweep", arguments, memory="16g")


def against_itself(job: Job, races: int) -> list[Row]:
    lay_out(job)
    Path("twins.py").write_text(TWINS)
    arguments = *MACD, "--engines", "twins.py:One,twins.py:Two"
    found = [raced(job, *arguments, toy_engines=None) for _ in range(job.size(races, 1))]
    kept = ("paired", "low", "high", "coverage")
    pairs = [{key: pair[key] for key in kept} for race in found for pair in race.pairs.values()]
    if not pairs:
        raise NotTaken(f"No race gave a ratio: {found[0].row('')['withheld']}")
    return [{"races": len(found), "pairs": pairs}]


def span_cells(spans: Sequence[float]) -> dict[str, str]:
    shown = (f"{of(spans):.2f}×" if spans else "" for of in (median, max))
    return dict(zip(("Median span", "Widest"), shown, strict=True))


def cells(row: Row) -> dict[str, str]:
    gaps = [f"{100 * row[key]:.1f} %" for key in ("median_gap", "widest_gap") if key in row]
    return {
        "Race": row["race"],
        "Load": load(row["loud"]),
        "Duration": seconds(row["seconds"]),
        "First table": seconds(row["first_table_s"]),
        "Heats": str(row["heats"]),
        "Pairs with a ratio": f"{row['pairs_with_ratio']} of {row['pairs']}",
        **span_cells(list(row["spans"].values())),
        "Gap": ", at most ".join(gaps),
    }


def coverage_cells(row: Row) -> dict[str, str]:
    bounded = [pair for pair in row["pairs"] if pair["low"]]
    ratios = [pair["paired"] for pair in row["pairs"]]
    return {
        "Races": str(row["races"]),
        "Intervals that miss 1": f"{sum(not p['low'] <= 1 <= p['high'] for p in bounded)} of {len(bounded)}",
        "Expected from their coverage": f"{sum(1 - pair['coverage'] for pair in bounded):.2f}",
        "Ratios": f"{min(ratios):.3f} to {max(ratios):.3f}",
    }


SECTION = Section(
    "Races",
    """
    `finazsm race`, from the command's start to its end, with every engine that can run the strategy. Only the
    race on `LONG` leaves out two slow forms. KO is one of `STOCKS`. The spans are those of every pair of
    engines. The gap is how far the median pair's ratio lies from that of the race before.
    """,
    cells,
    [
        Figure("race-macd", 8, twice, "stocks"),
        Figure("race-macd-loud", 6, beside_the_neighbour, "stocks"),
        Figure("race-dip", 7, dip, "stocks"),
        Figure("race-rotation", 8, rotation, "stocks", Order.SECOND),
        Figure("race-long", 38, long, "long", Order.SECOND),
    ],
)
AGAINST_ITSELF = Section(
    "A race of an engine against itself",
    "raptorbt enters the race of macd.toml on KO under two names, so the true ratio is 1.",
    coverage_cells,
    [Figure("race-itself", 6, partial(against_itself, races=10), "stocks")],
)
