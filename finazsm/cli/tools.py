"""The commands that list strategies and engines, and that calibrate this machine."""

import json
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from finazsm.cli.flags import Json
from finazsm.terminal import table


def strategies(
    name: Annotated[str | None, Argument(help="Print this one's file, to start your own from.")] = None,
    as_json: Json = False,
) -> None:
    """List the built-in strategies, with their parameters."""
    from finazsm.language import lookup
    from finazsm.language.model import Strategy

    if name is not None:
        chosen = Strategy.of(name).defined
        text = "".join(line for line in chosen.text.splitlines(True) if not line.startswith("id = "))
        print(json.dumps({"text": text}, indent=1) if as_json else text, end="\n" * as_json)
        return
    known = [(plain, id, lookup.built_in()[plain]) for id, plain in lookup.ids().items()]
    known.sort(key=lambda one: (one[0] == one[1], one[1]))
    if as_json:
        rows = [
            {"name": plain, "id": id, "title": one.name, "params": one.params} for plain, id, one in known
        ]
        print(json.dumps(rows, indent=1))
        return
    listed = [
        [plain, one.id, one.name, " ".join(f"{key}={value}" for key, value in one.params.items())]
        for plain, _, one in known
    ]
    print(table(["Name", "Id", "Strategy", "Parameters"], listed, texts=4))
    print("\nTo start your own from one: finazsm strategies ema-cross > mine.toml")


def adapters(as_json: Json = False) -> None:
    """List the adapters: which are installed, and what each supports."""
    from finazsm.engines.caveats import caveats_for
    from finazsm.engines.listing import listing
    from finazsm.engines.registry import title

    rows = listing()
    if as_json:
        print(json.dumps([asdict(row) for row in rows], indent=1))
        return
    for row in rows:
        print(f"{row.name:<21}{title(row.name)}: {row.about}{f' ({row.version})' if row.version else ''}")
        print(f"{'':<21}{row.remedy or ', '.join(row.kinds) + ': ' + ', '.join(row.cache_modes)}")
    print("", *caveats_for((row.name, ()) for row in rows), sep="\n")
    print("Names work in any letter case, and so do pipeline, nautilus, nautilus-rust and backtesting.py.")


def calibrate(
    comparisons: Annotated[int, Option(min=1, help="A/A comparisons.")] = 20,
    plantings: Annotated[int, Option(min=1, help="Comparisons for each planted slowdown.")] = 3,
    rounds: Annotated[int, Option(min=5, help="Rounds in each.")] = 10,
    bars: Annotated[int, Option(min=1_000)] = 200_000,
    method: Annotated[str, Option(metavar="auto|turns|alone", help="As for compare.")] = "auto",
    as_json: Json = False,
) -> None:
    """Measure this machine's false-verdict rate, timer floor and smallest resolved difference."""
    from finazsm.campaign.calibrate import calibrate

    found = calibrate(comparisons, plantings, rounds, bars, method.lower())
    print(json.dumps(asdict(found), indent=1) if as_json else found)
