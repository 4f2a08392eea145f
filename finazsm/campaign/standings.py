"""A finished race, engine by engine."""

from dataclasses import dataclass
from decimal import Decimal
from math import inf

import numpy as np

from finazsm.engines import registry
from finazsm.engines.reference_engines import Oracle
from finazsm.judge import gates
from finazsm.judge.outcome import Outcome
from finazsm.market.bars import Bars
from finazsm.plan.work import Backtest
from finazsm.report.results import Results
from finazsm.trading import ledger
from finazsm.trading.contract import BothLevels


@dataclass(frozen=True)
class Standing:
    adapter: str
    title: str
    ran: bool = False
    parity: bool = False
    fills: int | None = None
    profit: str | None = None  # net of fees, in the data's currency
    median_ns: float | None = None
    published: bool = False
    paired: float | None = None
    low: float | None = None
    high: float | None = None
    contaminated: bool | None = None
    reason: str | None = None  # why it did not run, or has no ratio


@dataclass(frozen=True)
class Ambiguity:
    """What the bars that reach both a stop and a target change, by the oracle."""

    bars: int
    changes_fills: bool
    profit: dict[str, str]  # under each rule


def _money(ticks: int, decimals: int) -> str:
    return f"{Decimal(f'{ticks}e-{decimals}'):f}"


def _standing(outcome: Outcome, decimals: int) -> Standing:
    adapter, speedup = outcome.case.subject, outcome.speedup
    own = [row for row in outcome.rows if row.role == "subject"]
    if not (checked := [row for row in own if row.parity]):
        return Standing(adapter, registry.title(adapter), reason=speedup.reason)
    shown = next((row for row in checked if row.parity != gates.PASS), checked[0])
    return Standing(
        adapter,
        registry.title(adapter),
        ran=True,
        parity=shown.parity == gates.PASS and not any(row.error for row in own),
        fills=shown.fills,
        profit=None if shown.profit is None else _money(shown.profit, decimals),
        median_ns=outcome.median("subject"),
        published=speedup.published,
        paired=speedup.paired,
        low=speedup.low,
        high=speedup.high,
        contaminated=speedup.contaminated,
        reason=speedup.reason,
    )


def standings(results: Results, decimals: int) -> list[Standing]:
    """The reference, then those with parity from the fastest on, then the rest."""
    found = [_standing(outcome, decimals) for outcome in results.outcomes]
    found += [Standing(name, registry.title(name), reason=why) for name, why in results.plan.absent.items()]
    reference = results.plan.cases[0].reference
    pace = next(one.median_ns for one in found if one.adapter == reference) or 1

    def place(one: Standing) -> tuple[bool, bool, float]:
        """By ratio, as a host drifts between cases."""
        return one.adapter != reference, not one.parity, one.paired or (one.median_ns or inf) / pace

    return sorted(found, key=place)


def ambiguity(results: Results, bars: Bars) -> Ambiguity | None:
    counts = (row.both_levels_bars for o in results.outcomes if o.case.is_control for row in o.rows)
    if not (count := next(filter(None, counts), 0)):
        return None
    work = results.plan.cases[0].work
    assert isinstance(work, Backtest)
    fills = {rule.value: Oracle(work.terms).backtest(bars, work.strategy.under(rule)) for rule in BothLevels}
    one, other = fills.values()
    return Ambiguity(
        count,
        any(not np.array_equal(one[name], other[name]) for name in one),
        {
            rule: _money(ledger.summarise(own, bars.last_close)[2], bars.decimals)
            for rule, own in fills.items()
        },
    )
