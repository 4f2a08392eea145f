"""The league: every subject that met one reference on one workload, fastest first."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

from finazsm.engines.registry import Identity
from finazsm.judge.stats import Interval
from finazsm.report.document import Table
from finazsm.report.engine_rows import EngineRow, by_engine
from finazsm.report.measured import Measured, distinct, grouped, points
from finazsm.report.phrases import ABSENT, as_long, inverse, judged, rivals, time

PAR = Interval(1, 1, 1)


@dataclass(frozen=True)
class Entrant:
    identity: Identity
    item: Measured | None  # its case; None for the reference
    versus: Measured | None  # it against the league's base; None for the base

    @property
    def name(self) -> str:
        return self.identity.title

    @property
    def ratio(self) -> Interval:
        return self.versus.ratio if self.versus else PAR


@dataclass(frozen=True)
class League:
    items: list[Measured]

    @property
    def reference(self) -> str:
        return self.items[0].names["reference"]

    @property
    def title(self) -> str:
        return self.items[0].about()

    @property
    def one_host(self) -> bool:
        return len({item.host for item in self.items}) == 1

    @property
    def in_heats(self) -> bool:
        """Whether all met in the same heats, so that any two have a ratio."""
        return all(item.heats and item.heats is self.items[0].heats for item in self.items)

    @cached_property
    def ranking(self) -> list[Entrant]:
        """The reference, and those with a ratio."""
        entered = [Entrant(item.identities["subject"], item, item) for item in rivals(self.items)]
        reference = Entrant(self.items[0].identities["reference"], None, None)
        ranked = sorted([reference, *entered], key=lambda one: one.ratio.median)
        base = next((one.item for one in ranked if not one.identity.own), None)
        if not (base and self.in_heats):
            return ranked
        rebased = [
            replace(
                one,
                versus=None if one.item is base else one.item.against(base) if one.item else base.inverted(),
            )
            for one in ranked
        ]
        return rebased if all(one.versus.published for one in rebased if one.versus) else ranked

    @property
    def base(self) -> Entrant:
        """Whom the ratios are against: in heats the fastest that is not ours, and otherwise the reference."""
        return next(one for one in self.ranking if not one.versus)

    @property
    def engines(self) -> list[Entrant]:
        """Each engine that is not finazsm's own, in its fastest form."""
        choices = (one for one in self.ranking if not one.identity.own)
        return [forms[0] for forms in grouped(choices, lambda one: one.identity.engine).values()]

    @property
    def contenders(self) -> list[Entrant]:
        """Whom a verdict compares: the engines, or else one engine's forms, or else all that there are."""
        forms = [one for one in self.ranking if not one.identity.own]
        return next((some for some in (self.engines, forms) if len(some) > 1), self.ranking)

    def among(self, names: Collection[str]) -> "League":
        return League([item for item in self.items if item.names["subject"] in names])


def leagues(found: list[Measured]) -> list[League]:
    """The one with the most engines first, then with the most forms, then the longest."""
    ordered = sorted(found, key=lambda item: item.ratio.median if item.published else inf)
    groups = grouped(ordered, lambda item: (item.about(), item.names["reference"]))

    def place(one: League) -> tuple[object, ...]:
        attendance = -len(one.engines), -len(one.ranking)
        return len(one.ranking) < 2, *attendance, -one.items[0].timed_bars, len(one.title), one.title

    return sorted(map(League, groups.values()), key=place)


def main_leagues(found: list[Measured]) -> list[League]:
    """Those of whole backtests, or of whatever else the campaign timed if it has none."""
    timed = [item for item in found if item.case.timed]
    chosen = [item for item in timed if item.scenario.in_league]
    return leagues(chosen if rivals(chosen) else timed)


def _paired(one: Entrant, other: Entrant) -> tuple[Measured, Interval] | None:
    """The case in which the two ran side by side, if any, and the time of `other` over that of `one`."""
    if one.versus and not other.versus:
        return one.versus, inverse(one.ratio)
    return (other.versus, other.ratio) if other.versus and not one.versus else None


def _against_own(league: League) -> str:
    """Of the only entrant that is not finazsm's own."""
    (only,) = league.engines
    own = [one for one in league.ranking if one is not only]
    other, (item, gap) = next((one, found) for one in own if (found := _paired(one, only)))
    whom = f"finazsm's own {other.name}"
    if item.finding not in ("faster", "slower", None):
        return f"{only.name} and {whom} were too close to tell apart."
    taken = f"{only.name} took {as_long(gap, whom)}{' in repeated runs' * item.steady}"
    return taken + ("." if item.finding else ", in too few rounds to be sure.")


def winner(league: League) -> str:
    """One sentence. Only a pair that ran side by side has a ratio; others are ranked by their intervals."""
    if len(ranking := league.contenders) < 2:
        return "No two engines have a published ratio."
    if sum(not one.identity.own for one in ranking) == 1:
        return _against_own(league)
    first, second = ranking[:2]
    one, other, several = first.name, second.name, len(ranking) > 2
    kind = "engines" if len(distinct(each.identity.engine for each in ranking)) == len(ranking) else "forms"
    best = f"the fastest of {len(ranking)} {kind}" if several else "the faster"
    if first.ratio.high is None or second.ratio.low is None:
        return f"{one} was {best}, in too few rounds to be sure."
    paired = _paired(first, second)
    if first.ratio.high >= second.ratio.low or (paired and paired[0].finding not in ("faster", "slower")):
        return f"{one} and {other} were {'the fastest, and ' * several}too close to tell apart."
    if not paired:
        return f"{one} was {best}, ahead of {other}."
    gap = as_long(paired[1]) + " in repeated runs" * paired[0].steady
    return f"{one} was {best}: {f'the next, {other},' if several else other} took {gap}."


def verdict(item: Measured) -> str:
    failed = [finding.gate.otherwise for finding in item.outcome.findings if not finding.passed]
    if item.published:
        word = item.finding or "no verdict"
    elif any(row.error for row in item.outcome.rows):
        word = "withheld: a run failed"
    else:
        word = ": ".join(["withheld", *failed[:1]])
    return ", ".join(filter(None, (word, item.noise, item.harness)))


def table(league: League, captioned: bool = True) -> Table:
    """Ratios from several hosts may stand together. Their times may not."""
    paces = {point.engine: point.time for point in points(league.items)}
    shares = any(row.adapter_share is not None for item in league.items for row in item.outcome.rows)

    def row(item: Measured | None, figure: str) -> EngineRow:
        shown, role = (item, "subject") if item else (league.items[0], "reference")
        first_run = paces.get(shown.names[role]) or shown.outcome.median(role)
        taken = time(shown.outcome.time(role) if league.in_heats else first_run)
        cells = [taken if league.one_host else item.host if item else ABSENT, figure]
        if shares:
            share = shown.outcome.median(role, "adapter_share")
            cells.append("" if share is None else f"{100 * share:.0f} %")
        return EngineRow(shown.identities[role], cells, shown.release(role), item)

    def ratio(one: Entrant) -> str:
        return judged(one.versus, steady=not league.in_heats) if one.versus else "the reference"

    rows = [row(one.item, ratio(one)) for one in league.ranking]
    rows += [row(e, verdict(e)) for e in league.items if not e.published and not e.case.is_control]
    host = league.items[0].host if league.one_host else ""
    return Table(
        [
            "Engine",
            ("Each run" if league.in_heats else "Time") if league.one_host else "Host",
            f"Against {league.base.name}",
            *["Our adapter's share"] * shares,
        ],
        by_engine(rows),
        ", on ".join(filter(None, (league.title, host))) if captioned else host and f"On {host}",
        small=True,
    )
