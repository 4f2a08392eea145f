"""Whether an output is the expected one, and if not, where it first diverges."""

from collections.abc import Callable, Mapping

import numpy as np

from finazsm.judge.fills import explain_books, explain_fills
from finazsm.market.bars import Bars
from finazsm.plan.work import IndicatorSweeps, OnIndicator, Work
from finazsm.plan.work.shapes import in_floats
from finazsm.trading.contract import FILL_COLUMNS, SUMMARY_COLUMNS, TOLERANCE

Output = Mapping[str, np.ndarray]


def divergence(
    work: Work, got: Output, wanted: Output, bars: Callable[[], Bars], names: tuple[str, str]
) -> str | None:
    """None when `got` has parity with `wanted`; `names` say whose each is. Else a one-line account,
    perhaps with more lines that help to debug it."""
    source = names[1]
    if in_floats(got) or in_floats(wanted):
        return explain_books(got, wanted, bars(), names)
    if isinstance(work, OnIndicator):
        return _values(work, got, wanted, bars().assets[0], source)
    if "choice" in wanted and (at := _first(got["choice"] != wanted["choice"])) is not None:
        return f"window {at}: chose candidate {got['choice'][at]}, {source} chose {wanted['choice'][at]}"
    if "equity" in wanted:
        return _summaries(got, wanted, source)
    if all(np.array_equal(got[name], wanted[name]) for name in (*FILL_COLUMNS, "symbol") if name in wanted):
        return None
    return explain_fills(got, wanted, bars(), names, work.strategy.lot)


def _first(differs: np.ndarray) -> int | None:
    return int(differs.argmax()) if differs.any() else None


def _summaries(got: Output, wanted: Output, source: str) -> str | None:
    """The oracle's `wanted` holds a subset, and names it in `candidate`."""
    which = wanted.get("candidate", np.arange(len(wanted["equity"])))
    at = _first(np.any([got[name][which] != wanted[name] for name in SUMMARY_COLUMNS], axis=0))
    if at is not None:
        ours = ", ".join(f"{name} {got[name][which[at]]}" for name in SUMMARY_COLUMNS)
        theirs = ", ".join(f"{name} {wanted[name][at]}" for name in SUMMARY_COLUMNS)
        return f"candidate {which[at]}: {ours}; {source} has {theirs}"
    if "best" in wanted and got["best"][0] != wanted["best"][0]:
        return f"the best candidate is {got['best'][0]}; {source} has {wanted['best'][0]}"
    return None


def _values(work: OnIndicator, got: Output, wanted: Output, bars: Bars, source: str) -> str | None:
    """Each line runs from its first defined bar to the end; a sweep's lines keep one bar in a stride."""
    for name, expected in wanted.items():
        kept = work.kept(bars) if isinstance(work, IndicatorSweeps) else range(len(bars))[-len(expected) :]
        first, step = kept.start, kept.step
        scale = 100 if work.name == "rsi" else bars.close[first::step]
        wrong = ~(np.abs(got[name] - expected) <= TOLERANCE * scale)  # NaN is wrong too
        if (at := _first(wrong)) is not None:
            bar = first + at % expected.shape[-1] * step
            return (
                f"{work.name} {name} at bar {bar}: {got[name].flat[at]:.12g}, "
                f"{source} has {expected.flat[at]:.12g} ({wrong.sum():,} of {wrong.size:,} values differ)"
            )
    return None
