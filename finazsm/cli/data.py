"""`finazsm data`."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from finazsm.cli.flags import with_options
from finazsm.errors import say
from finazsm.reading.options import ReadOptions

if TYPE_CHECKING:
    from finazsm.market.bars import Bars


@with_options
def show(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="A file, or a folder of monthly files.")],
    asked: ReadOptions,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every note.")] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Also say which columns, zone and order were found.")
    ] = False,
) -> None:
    """Print how a file reads."""
    from finazsm.reading.read import read_series

    series = read_series(path, asked)
    bars = series.bars
    summary = {
        "symbol": series.symbol,
        "rows": len(bars),
        "decimals": bars.decimals,
        "dropped": series.dropped,
        "rounded": series.rounded,
        "data_hash": bars.data_hash(),
    }
    ends = {"first": _bar(bars, 0), "last": _bar(bars, -1)}
    if as_json:
        print(json.dumps(summary | ends | {"notes": [*series.routine, *series.notes]}, indent=2))
    else:
        for key, value in (summary | {end: _sentence(bar) for end, bar in ends.items()}).items():
            print(f"{key:<10} {value}")
    for note in (*series.routine, *series.notes) if verbose else series.notes:
        say(f"note: {note}")


def _bar(bars: "Bars", row: int) -> dict[str, Any]:
    from finazsm.reading.dates import iso

    volume = float(bars.volume[row])
    return {
        "timestamp": iso(bars.timestamp[row]),
        **{p: int(getattr(bars, p)[row]) / 10**bars.decimals for p in ("open", "high", "low", "close")},
        "volume": None if math.isnan(volume) else volume,
    }


def _sentence(bar: dict[str, Any]) -> str:
    numbers = [f"{k} {'none' if v is None else f'{v:.15g}'}" for k, v in bar.items() if k != "timestamp"]
    return "  ".join([bar["timestamp"], *numbers])
