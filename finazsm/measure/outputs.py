"""An adapter's answer as named arrays, in the one shape that is checked."""

from typing import Any

import numpy as np

from finazsm.adapters.protocol import WrongShape, as_fills, whole_numbers
from finazsm.plan.model import Work
from finazsm.trading.contract import SUMMARY_COLUMNS, SWEEP_STRIDE

Output = dict[str, np.ndarray]


def as_summaries(rows: Any, count: int) -> Output:
    table = whole_numbers(rows, "a sweep's summaries")
    if table.shape != (count, len(SUMMARY_COLUMNS)):
        raise WrongShape(
            f"a sweep returns {count} rows of (fills, fees, equity), not the shape {table.shape}"
        )
    return dict(zip(SUMMARY_COLUMNS, table.T, strict=True))


def as_output(work: Work, result: Any) -> Output:
    if work.sweeps:
        shape = work.sweeps, work.grid, len(range(work.periods[-1] - 1, work.bars, SWEEP_STRIDE))
        return {"value": _floats(result, shape)}
    if work.indicator:
        lag = work.formula.first - work.period
        if work.grid:
            firsts = {f"period_{period}": period + lag for period in work.periods}
        else:
            firsts = dict.fromkeys(work.formula.lines, work.formula.first)
        if not hasattr(result, "__len__") or len(result) != len(firsts):
            raise WrongShape(f"expected a sequence of {len(firsts)} lines: {', '.join(firsts)}")
        # What a line holds before its first defined bar is no part of the contract.
        return {
            name: _floats(line, (work.bars,))[first:]
            for (name, first), line in zip(firsts.items(), result, strict=True)
        }
    return result if work.candidates else as_fills(result)


def _floats(values: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(values, dtype=np.float64)
    if array.shape != shape:
        raise WrongShape(f"expected values of the shape {shape}, not {array.shape}")
    return array


def output_mode(output: Output) -> str:
    return "FILLS" if "bar" in output else "SUMMARY" if "equity" in output else "VALUES"


def fill_count(output: Output) -> int | None:
    return (
        len(output["bar"]) if "bar" in output else int(output["fills"].sum()) if "fills" in output else None
    )
