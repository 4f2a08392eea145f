"""What the bars that reach both a stop and a target do to a race's profit."""

from dataclasses import dataclass

import numpy as np

from finazsm.engines.reference_engines import Oracle
from finazsm.market.bars import Bars
from finazsm.plan.work import Backtest
from finazsm.report.results import Results
from finazsm.report.standings import money
from finazsm.trading import ledger
from finazsm.trading.contract import BothLevels


@dataclass(frozen=True)
class Ambiguity:
    """What the bars that reach both a stop and a target change, by the oracle."""

    bars: int
    changes_fills: bool
    profit: dict[str, str]  # under each rule


def ambiguity(results: Results, bars: Bars) -> Ambiguity | None:
    counts = (row.both_levels_bars for o in results.outcomes for row in o.rows)
    if not (count := next(filter(None, counts), 0)):
        return None
    work = next(case.work for case in results.plan.cases if isinstance(case.work, Backtest))
    fills = {rule.value: Oracle(work.terms).backtest(bars, work.strategy.under(rule)) for rule in BothLevels}
    one, other = fills.values()
    return Ambiguity(
        count,
        any(not np.array_equal(one[name], other[name]) for name in one),
        {
            rule: money(ledger.summarise(own, bars.last_close)[2], bars.decimals, work)
            for rule, own in fills.items()
        },
    )
