"""The oracle's answer to a piece of work."""

import numpy as np

from finazsm.adapters.plain import Oracle, fill_columns
from finazsm.market.bars import Bars
from finazsm.measure.outputs import Output, as_output, as_summaries
from finazsm.plan.model import Plan, Work
from finazsm.plan.schedule import checked_candidates
from finazsm.trading import oracle
from finazsm.trading.contract import SWEEP_STRIDE, Strategy


def expected_output(plan: Plan, work: Work, bars: Bars) -> Output:
    candidates = [Strategy(work.rule.id, params) for params in plan.candidates_of(work)]
    engine = Oracle(work.terms)
    if work.sweeps:
        return {"value": _sweeps(work, bars)}
    if work.grid:
        return as_output(work, engine.grid(bars, work.formula.name, work.periods))
    if work.indicator:
        return as_output(work, engine.values(bars, work.formula))
    if work.walk_forward:
        choices, fills = oracle.walk_forward(
            len(bars),
            lambda a, b: [row[2] for row in engine.sweep(bars[a:b], candidates, int(bars.close[b - 1]))],
            lambda choice, a, b: engine.fills(bars[a:b], candidates[choice]),
        )
        return fill_columns(fills) | {"choice": np.array(choices)}
    if candidates:
        which = checked_candidates(len(candidates))
        rows = engine.sweep(bars, [candidates[place] for place in which], int(bars.close[-1]))
        return as_summaries(rows, len(which)) | {"candidate": np.array(which)}
    return fill_columns(fill for fill in engine.fills(bars, work.rule) if fill[0] >= work.split)


def _sweeps(work: Work, bars: Bars) -> np.ndarray:
    """Only the bars that a sweep reports, each mean straight from its window's integers."""
    closes, ends = bars.close.tolist(), range(work.periods[-1], len(bars) + 1, SWEEP_STRIDE)
    means = np.array([[sum(closes[end - period : end]) / period for end in ends] for period in work.periods])
    return np.array([means + shift for shift in range(work.sweeps)])
