"""What a race's report says above its details. Its figures are the standings', as the terminal's are."""

from finazsm.engines.caveats import caveats_for
from finazsm.engines.description import TUNED, USUAL
from finazsm.plan.model import ROLES
from finazsm.report import race_plots, race_words
from finazsm.report.document import Block, Row, Section, Table, Text, small_table
from finazsm.report.measured import Measured
from finazsm.report.performance import Performance
from finazsm.report.phrases import ABSENT
from finazsm.report.standings import Pair, Standing, Standings
from finazsm.words import count, listed, ratio

QUESTION = "Which engine should I use?"
RATIO = (
    "A ratio is of two engines' times for each run. The range in brackets holds the true ratio about {:.0f} "
    "times in 100."
)
FORMS = (
    f"“{TUNED.capitalize()}” is the fastest way that we know to run an engine, and “{USUAL}” is with its "
    "usual interface and default settings."
)
SHARE = (
    "The adapter is the code that finazsm adds to drive an engine: signals that the engine does not compute, "
    "sizes, orders and the reading of fills, with the NumPy and pandas that they call. Its share is sampled "
    "in a run that is not timed. A strategy of your own would spend some time there too."
)


def _table(found: Standings) -> Table:
    table = race_words.table(found)

    def row(line: race_words.Line) -> Row:
        if line.standing:
            return Row(line.cells, kind="form" if line.depth else "plain")
        return Row(line.cells[:1], kind="part" if line.cells[0] == race_words.OURS else "engine")

    return Table(table.headings, list(map(row, table.lines)), figures=True)


def opening(found: Standings) -> list[Block]:
    return [
        Text(race_words.answer(found), "verdict"),
        Text(f"{found.title}. {race_words.proof(found)}"),
        *([_table(found)] if any(one.ran for one in found.rows) else []),
        *(Text(why if name in why else f"{name}: {why}") for name, why in race_words.unranked(found)),
        *(Text(note, "note") for note in (*race_words.notes(found), *race_words.shared_code(found))),
        *race_plots.total_time(found),
    ]


def _cell(pair: Pair | None) -> str:
    if pair is None or pair.paired is None:
        return ABSENT
    return "≈ " * (pair.verdict == "unresolved") + f"{ratio(pair.paired, pair.low, pair.high)}×"


def _matrix(found: Standings, rows: list[Standing]) -> Table:
    """Each row against every faster one. The columns go by number, so that the table stays narrow."""
    lines = [
        Row(
            [
                f"{place + 1}. {one.title}",
                *(_cell(found.pair(one.adapter, other.adapter)) for other in rows[:place]),
                *[""] * (len(rows) - 1 - place),
            ]
        )
        for place, one in enumerate(rows)
    ]
    return Table(["Engine", *map(str, range(1, len(rows)))], lines, figures=True)


def _in_full(found: Standings, pair: Pair) -> list[str]:
    names = [found.row(adapter).title for adapter in (pair.subject, pair.reference)]
    return [*names, race_words.bounded_ratio(pair) if pair.published else f"withheld: {pair.reason}"]


def pairs(found: Standings) -> list[Section]:
    if not found.pairs:
        return []
    blocks: list[Block] = []
    rows = sorted(
        (one for one in found.rows if one.parity and one.repeat_ns), key=lambda one: one.repeat_ns or 0
    )
    if len(choices := [one for one in rows if not one.own]) > 2:
        matrix = _matrix(found, choices)
        cells = [cell for row in matrix.rows for cell in row.cells[1:]]
        said = "How many times as long a run takes on a row's engine as on the one with the column's number."
        said += " ≈ marks two that are too close to tell apart." * any("≈" in cell for cell in cells)
        said += f" {ABSENT} marks a ratio that is withheld, for the reason given below." * (ABSENT in cells)
        blocks += [Text(said), matrix]
    ours_last = sorted(
        found.pairs, key=lambda pair: found.row(pair.reference).own or found.row(pair.subject).own
    )
    every = small_table(["Slower", "Faster", "Ratio"], [_in_full(found, pair) for pair in ours_last])
    title = f"{count(len(found.pairs), 'pair')}, each with its interval"
    blocks.append(Section(title, [every], "every-pair", folded=True) if blocks else every)
    return [Section("How do any two compare?", blocks, "pairs")]


def earnings(found: Standings, performance: Performance) -> Section:
    def money(amount: float) -> str:
        return f"{amount:,.{len(performance.profit.partition('.')[2])}f}"

    cash, deepest = performance.cash, max(performance.drawdown)
    rows = [["Net profit", race_words.grouped_digits(performance.profit)]]
    if cash:
        rows += [
            ["Cash at the start", money(cash)],
            ["Return", f"{100 * float(performance.profit) / cash:,.1f} %"],
        ]
    rows += [
        ["Deepest drawdown", f"{100 * deepest:.1f} %" if cash else money(deepest)],
        ["Fees paid", race_words.grouped_digits(performance.fees)],
        ["Fills", f"{performance.fills:,}"],
    ]
    whose = "the oracle" if found.has_oracle else "the first engine"
    said = f"From the fills of {whose}, in the data's currency, with any open position at its last close."
    table = Table(["Figure", "Value"], list(map(Row, rows)), figures=True)
    return Section(
        "What did the strategy earn?", [Text(said), table, race_plots.equity(performance)], "earnings"
    )


def _versions(cases: list[Measured]) -> list[str]:
    known = {item.identities["subject"].engine: item.release("subject") for item in cases}
    named = [f"{engine} {release}" for engine, release in known.items() if release[:1].isdigit()]
    return [f"The versions were {listed(named)}."] if named else []


def method(found: Standings, cases: list[Measured]) -> Section:
    coverage = min((pair.coverage for pair in found.pairs if pair.coverage), default=None)
    said = [
        f"The engines met in {count(found.heats, 'heat')}. In a heat each has a fresh process, and all take "
        "turns on one core, so that a slow moment of the machine slows them alike. First results and sweeps "
        "are measured only a few times, and are rougher.",
        *([RATIO.format(100 * coverage)] if coverage else []),
        *[FORMS] * any(one.ran and one.variant in (TUNED, USUAL) for one in found.rows),
        *[SHARE] * any(one.adapter_share is not None for one in found.rows),
        *caveats_for((getattr(item.case, role), item.case.features) for item in cases for role in ROLES),
        *_versions(cases),
    ]
    return Section("How was this measured?", [*map(Text, said)], "method")
