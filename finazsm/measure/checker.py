"""Holding the first runs' outputs to the oracle's and, where that settles too little, to each other."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from finazsm.engines.reference_engines import Oracle, fill_columns
from finazsm.judge import gates, parity
from finazsm.judge.fills import profit_in_ticks
from finazsm.market.bars import Bars
from finazsm.measure.child import SampleResult
from finazsm.oracle import broker
from finazsm.plan.model import Case
from finazsm.plan.work import Backtest, OnStrategy, Output, Search, Work
from finazsm.plan.work.shapes import fill_count, in_floats, output_digest
from finazsm.trading import ledger
from finazsm.trading.contract import FILL_COLUMNS, BothLevels

OTHER = "other_rule_"  # before a column's name: the output under the other rule for both levels
BOTH_BARS = "both_levels_bars"
NEAR_TIE = "a near-tie, which floats cannot settle"


def has_both_levels(work: Work) -> bool:
    definition = work.strategy.definition if isinstance(work, OnStrategy) else None
    return definition is not None and definition.has_both_levels


def _under_other_rule(work: Any) -> Work:
    (rule,) = set(BothLevels) - {work.strategy.defined.both_levels}
    more = {"candidates": [one.under(rule) for one in work.candidates]} if isinstance(work, Search) else {}
    return replace(work, strategy=work.strategy.under(rule), **more)


def expected_output(work: Work, bars: Any, run: broker.Backtest | None = None) -> Output:
    """The oracle's; and where bars that reach both levels change it, also that under the other rule.

    `run` is the oracle's run of a backtest, not yet begun, for a caller that wants its counts afterwards.
    """
    if isinstance(work, Backtest):
        run = run or Oracle(work.terms).run(bars, work.strategy)
        own = fill_columns((fill for fill in run.fills() if fill[0] >= work.split), bool(bars.symbols))
    else:
        own = work.expected(bars)
    if not has_both_levels(work):
        return own
    counted: Output = {BOTH_BARS: np.array(run.both_levels_bars)} if run else {}
    other = own if counted and not counted[BOTH_BARS] else _under_other_rule(work).expected(bars)
    differs = output_digest(other) != output_digest(own)
    return own | counted | {OTHER + name: column for name, column in other.items() if differs}


class Checker:
    def __init__(self, case: Case, expected: Output | None, bars: Callable[[], Bars]) -> None:
        self.work, self.bars, expected = case.work, bars, dict(expected or {})
        self.both_bars = int(expected.pop(BOTH_BARS)) if BOTH_BARS in expected else None
        self.other = {
            name.removeprefix(OTHER): expected.pop(name) for name in list(expected) if name.startswith(OTHER)
        }
        self.expected = expected
        self.needs_reference = not expected or "candidate" in expected
        self.reference: SampleResult | None = None
        self.profits: dict[str, int | None] = {}
        self.seen: dict[tuple[str, str], str | None] = {}

    def check(self, round: Sequence[tuple[str, SampleResult]]) -> list[dict[str, Any]]:
        """For each role's sample, the columns that say whether its output is right."""
        reference = next((result for role, result in round if role == "reference"), None)
        self.reference = self.reference or reference
        digests = [output_digest(result.output) for _, result in round]
        # A sweep's oracle runs only some candidates, so the others may show that the rule matters.
        split = (
            self.needs_reference
            and self.rules_differ([result for _, result in round])
            and len(set(digests)) > 1
        )
        # A function that is its own strategy is sent no size or fee. Parity shows that they were equal.
        own_terms = (
            {"capital_policy": "the functions' own"} if any(in_floats(r.output) for _, r in round) else {}
        )
        found = []
        for (_, result), digest in zip(round, digests, strict=True):
            if (key := (digest, result.reply.both_levels)) not in self.seen:
                self.seen[key] = self._divergence(result)
            divergence = self.seen[key]
            rule = f", {result.reply.both_levels}" if self.other or split else ""
            found.append(
                {
                    "output_digest": digest,
                    "fills": fill_count(result.output),
                    "profit": self._profit(result.output, digest),
                    BOTH_BARS: self.both_bars,
                    "divergence": divergence,
                    "parity": gates.FAIL if divergence else gates.PASS,
                    "execution_contract": result.reply.columns["execution_contract"] + rule,
                }
                | own_terms
            )
        return found

    def rules_differ(self, round: Sequence[SampleResult]) -> bool:
        return has_both_levels(self.work) and len({result.reply.both_levels for result in round}) > 1

    def _divergence(self, result: SampleResult) -> str | None:
        work = self.work
        if self.expected:
            own_rule = not self.other or result.reply.both_levels == work.strategy.defined.both_levels  # type: ignore[union-attr]
            wanted = self.expected if own_rule else self.other
            if account := parity.divergence(
                work, result.output, wanted, self.bars, ("the adapter", "the oracle")
            ):
                first, newline, rest = account.partition("\n")
                return first + self._near_tie(result.output, wanted) + newline + rest
        if self.needs_reference and self.reference and not self.rules_differ([result, self.reference]):
            return parity.divergence(
                work, result.output, self.reference.output, self.bars, ("the adapter", "the reference")
            )
        return None

    def _near_tie(self, got: Output, wanted: Output) -> str:
        """Whether a decision hung on one, since the last fill that they share."""
        if not isinstance(self.work, Backtest):
            return ""
        bars, common = self.bars(), min(len(got["bar"]), len(wanted["bar"]))
        differs = np.any([got[name][:common] != wanted[name][:common] for name in FILL_COLUMNS], axis=0)
        at = int(differs.argmax()) if differs.any() else common
        last = min((int(side["bar"][at]) for side in (got, wanted) if at < len(side["bar"])), default=-1)
        first = int(wanted["bar"][at - 1]) - 1 if at else 0
        near = Oracle(self.work.terms).near_ties(bars[: max(last + 1, 0)], self.work.strategy)
        if ties := [bar for bar in near if bar >= first]:
            return f". The decision at the close of bar {ties[-1]} hung on {NEAR_TIE}"
        return ""

    def _profit(self, output: Output, digest: str) -> int | None:
        if not isinstance(self.work, Backtest) or self.work.split:
            return None
        if digest not in self.profits:
            profit = profit_in_ticks(output, self.bars())
            self.profits[digest] = profit and max(-ledger.MOST, min(profit, ledger.MOST))
        return self.profits[digest]
