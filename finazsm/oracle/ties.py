"""The closes at which a decision hung on a near-tie, which floats cannot be expected to settle."""

from collections.abc import Iterator
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from typing import Any

from finazsm.oracle.broker import Task
from finazsm.oracle.evaluator import DIGITS, MARGIN, Columns, Evaluator, Stream, distance, signals

FLOAT_DIGITS = 15
LAST_BITS = Decimal(2) ** -51  # of a float, which cannot hold most decimals at all
LEANINGS = {ROUND_FLOOR: -1, ROUND_HALF_EVEN: 0, ROUND_CEILING: 1}


class Rounded(Evaluator):
    """The same arithmetic with a float's digits, leaning one way."""

    def above(self, a: Stream, b: Stream) -> Stream:
        lean = LEANINGS[self.digits.rounding] * LAST_BITS
        pairs = zip(a, b, strict=False)
        return (DIGITS.fma(lean, max(abs(x), abs(y)), DIGITS.subtract(x, y)) > MARGIN for x, y in pairs)


def _decided(row: Any) -> Any:
    """The four conditions, and the distances where an entry would use them."""
    return row and (*row[:4], *(distance(d) for d in row[4:] if d is not None and (row[0] or row[1])))


def near_ties(columns: Columns, task: Task) -> Iterator[int]:
    """The bars whose rules come out otherwise when the arithmetic has only a float's digits."""
    contexts = [Context(FLOAT_DIGITS, rounding, MIN_EMIN, MAX_EMAX) for rounding in LEANINGS]
    streams = [signals(Evaluator(columns, task.params, task.decimals), task.rules)]
    streams += [signals(Rounded(columns, task.params, task.decimals, one), task.rules) for one in contexts]
    return (bar for bar, rows in enumerate(zip(*streams, strict=True)) if len(set(map(_decided, rows))) > 1)
