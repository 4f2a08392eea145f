"""The closes at which a decision hung on a near-tie, which floats cannot be expected to settle."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from decimal import (
    MAX_EMAX,
    MIN_EMIN,
    ROUND_CEILING,
    ROUND_FLOOR,
    ROUND_HALF_EVEN,
    Context,
    Decimal,
    getcontext,
    localcontext,
)
from typing import Any

from finazsm.oracle.book import Book
from finazsm.oracle.broker import Backtest
from finazsm.oracle.decisions import Reading, State, Task
from finazsm.oracle.evaluator import Evaluator
from finazsm.oracle.operators import DIGITS, MARGIN, Columns, Stream

FLOAT_DIGITS = 15
LAST_BITS = Decimal(2) ** -51  # of a float, which cannot hold most decimals at all
LEANINGS = {ROUND_FLOOR: -1, ROUND_HALF_EVEN: 0, ROUND_CEILING: 1}


class Rounded(Evaluator):
    """The same arithmetic with a float's digits, leaning the way that they are rounded."""

    @staticmethod
    def greater(a: Decimal, b: Decimal) -> bool:
        lean = LEANINGS[getcontext().rounding] * LAST_BITS
        return DIGITS.fma(lean, max(abs(a), abs(b)), DIGITS.subtract(a, b)) > MARGIN

    def above(self, a: Stream, b: Stream) -> Stream:
        return map(self.greater, a, b)


class Doubting(Backtest):
    """The exact backtest, which also asks each question of the rounded arithmetic."""

    def __init__(self, assets: Sequence[Columns], task: Task) -> None:
        super().__init__(assets, task)
        contexts = [Context(FLOAT_DIGITS, rounding, MIN_EMIN, MAX_EMAX) for rounding in LEANINGS]
        self.rounded = [Reading(assets, task, Rounded, context) for context in contexts]
        self.always_decides = True
        self.ties: dict[int, None] = {}
        for book in self.books:
            rows = zip(book.rows, *(reading.rows[book.asset] for reading in self.rounded), strict=True)
            book.rows = (exact and (*exact, others) for exact, *others in rows)

    def ask(self, book: Book, key: str, state: State | None, settle: Callable[[Any], Any] = bool) -> Any:
        answer = super().ask(book, key, state, settle)
        if key in self.task.trees and key != "priority":  # which is only ever compared with another
            for reading, row in zip(self.rounded, book.row[-1], strict=True):
                with localcontext(reading.digits):
                    if settle(reading.formulas[key](row, state)) != answer:
                        self.ties[self.bar] = None
        return answer


def near_ties(assets: Sequence[Columns], task: Task) -> Iterator[int]:
    """The bars whose rules come out otherwise when the arithmetic has only a float's digits."""
    run = Doubting(assets, task)
    deque(run.fills(), 0)
    return iter(run.ties)
