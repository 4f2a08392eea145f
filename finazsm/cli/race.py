"""`finazsm race` and `finazsm strategies`."""

import json
from dataclasses import asdict
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from finazsm.cli import workload
from finazsm.cli.data import with_read_options
from finazsm.cli.flags import AsPortfolio, Json, Quiet, TimeLimit
from finazsm.cli.terminal import paragraphs, table
from finazsm.cli.workload import Executed, Params
from finazsm.errors import BadInput
from finazsm.reading.options import ReadOptions
from finazsm.trading.contract import Execution
from finazsm.words import count, nanoseconds

if TYPE_CHECKING:
    from finazsm.campaign.standings import Ambiguity, Standing

ABSENT = "–"


def _grouped(money: str | None) -> str:
    return ABSENT if money is None else f"{Decimal(money):,f}"


def _ratio(one: "Standing") -> str:
    from finazsm.judge.stats import Interval
    from finazsm.report.phrases import factor

    if one.paired is None:
        return "withheld"
    return factor(Interval(one.paired, one.low, one.high)) + " *" * (one.contaminated is not False)


def _table(found: list["Standing"]) -> str:
    rows = [
        [
            one.title,
            "yes" if one.parity else "NO",
            ABSENT if one.fills is None else f"{one.fills:,}",
            _grouped(one.profit),
            ABSENT if one.median_ns is None else nanoseconds(one.median_ns),
            "the reference" if one is found[0] else _ratio(one),
        ]
        for one in found
        if one.ran
    ]
    return table(
        ["Engine", "Same fills", "Fills", "Net profit", "Time", f"Against {found[0].title}"], rows, 2
    )


def _footnotes(found: list["Standing"]) -> list[str]:
    reference, *others = found
    lines = ["Same fills: every one is that of an independent oracle, which follows the rules bar by bar."]
    if any(one.published and one.contaminated is not False for one in others):
        lines.append("* The machine was not known to be quiet.")
    for one in others if reference.parity else found:
        if not one.published:
            lines.append(f"{one.title} {'has no ratio' if one.ran else 'did not run'}: {one.reason}")
    if any(one.parity and (one.reason or "").startswith("contaminated") for one in others):
        lines.append("For those ratios, stop other work and pass --new; or pass --on-noise warn.")
    return lines


def _both_levels(found: "Ambiguity") -> str:
    bars = f"{count(found.bars, 'bar')} reached both the stop and the target"
    if not found.changes_fills:
        return f"{bars}. Which came first changes no fill here, so every engine is comparable."
    stop, high = (_grouped(found.profit[rule]) for rule in ("stop_first", "high_first"))
    return (
        f"{bars}, and a bar does not say which came first. If the stop did (stop_first), the profit is "
        f"{stop}; if the high did (high_first), {high}. Each engine is checked against its own rule, and "
        "has no ratio against an engine of the other."
    )


@with_read_options
def race(
    strategy: Annotated[str, Argument(help="A .toml file, or a name from `finazsm strategies`.")],
    options: ReadOptions,
    data: Annotated[
        Path | None, Option(metavar="PATH", help="Your own bars. By default, 10,000 synthetic ones.")
    ] = None,
    portfolio: AsPortfolio = False,
    engines: Annotated[
        str | None, Option(metavar="A,B", help="Names from `finazsm adapters`, or file.py:function.")
    ] = None,
    param: Params = None,
    execution: Executed = Execution.NEXT_OPEN,
    bars: Annotated[int | None, Option(metavar="N", min=1, help="Only the first N.")] = None,
    new: Annotated[bool, Option("--new", help="Run it afresh, though it was run before.")] = False,
    quiet: Quiet = None,
    time_limit: TimeLimit = None,
    as_json: Json = False,
) -> None:
    """Run one strategy on every installed engine: the same fills or not, the profit, and the time."""
    from finazsm.campaign.race import Race, campaign_of
    from finazsm.campaign.results import read_results
    from finazsm.campaign.run import run
    from finazsm.campaign.standings import ambiguity, standings
    from finazsm.language.model import Strategy
    from finazsm.plan.settings import requested
    from finazsm.report.headline import remarks
    from finazsm.report.items import items
    from finazsm.report.league import leagues, winner

    named, asked = workload.tuned(strategy, param), requested(quiet, time_limit)
    Strategy.of(strategy, **named["params"]).program(0)  # which refuses a bad one before any data is read
    names = [name.strip() for name in (engines or "").split(",") if name.strip()]
    if engines is not None and not names:
        raise BadInput("--engines names none. Write it like --engines vectorbt,backtrader.")
    market = workload.market(data, options, portfolio)
    campaign = campaign_of(Race(named, market, names, execution, portfolio, bars, asked), new)
    run(campaign)
    results = read_results(campaign)
    (part,) = results.plan.slices.values()
    raced = market.bars(part)
    found, both = standings(results, raced.decimals), ambiguity(results, raced)
    if as_json:
        answer = {"engines": list(map(asdict, found)), "both_levels": both and asdict(both)}
        print(json.dumps(answer | {"campaign": str(campaign.path)}, indent=1))
        return
    cases = items(results)
    (league,) = leagues(cases)
    said = [*_footnotes(found), *([_both_levels(both)] if both else []), *remarks(cases)]
    print(league.title, _table(found), paragraphs(said), paragraphs([winner(league)]), sep="\n\n")
    print(f"The report: {campaign.path}/report.html")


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
