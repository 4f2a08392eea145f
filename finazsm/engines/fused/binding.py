"""Binds a lowered strategy to its candidates: their steps, and the accounts that a run begins with."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache, partial

import numpy as np

from finazsm.engines.fused import kernel_cache
from finazsm.engines.fused.layout import BOOK, HOLDING, MOST, POSITION
from finazsm.engines.fused.limits import overflow, too_many_decimals
from finazsm.engines.fused.lowered_strategy import Lowered
from finazsm.engines.fused.memory import state_of
from finazsm.engines.fused.operands import Column, Numbers
from finazsm.engines.fused.schedule import Schedule
from finazsm.language.model import Strategy
from finazsm.trading.contract import BothLevels

#: Bars in a block, and half as many for a portfolio. A sweep's rows are too many for the nearest cache
#: anyway, so it saves calls instead.
BLOCK, SWEEP_BLOCK = 512, 1024


def _ratio(what: str, value: int | Fraction) -> tuple[int, int]:
    if max(value.numerator, value.denominator) >= MOST // 4:
        raise too_many_decimals(what, value)
    return value.numerator, value.denominator


@lru_cache(64)
def rates(fee_bps: int | Fraction, per_lot: int | Fraction) -> tuple[int, int, int]:
    """The fee for each tick of an order's value and for each of its lots, and their common denominator."""
    rate = Fraction(fee_bps, 10_000)
    bottom = math.lcm(_ratio("a fee's rate", rate)[1], per_lot.denominator)
    if max(rate * bottom, per_lot * bottom, bottom) >= MOST // 4:
        raise too_many_decimals("a fee per unit, in ticks,", per_lot)
    return int(rate * bottom), int(per_lot * bottom), bottom


class Binding:
    def __init__(self, lowered: Lowered, candidates: Sequence[Strategy], decimals: int, assets: int) -> None:
        self.lowered, self.assets, self.numbers = lowered, assets, Numbers(candidates, decimals)
        definition, usual = lowered.definition, (SWEEP_BLOCK if len(candidates) > 1 else BLOCK)
        self.schedule = schedule = Schedule(lowered, self.numbers, usual // min(assets, 2), lowered.broker)
        self.starts: Column = self.numbers.latest(
            filter(None, definition.roots)
        )  # each candidate's earliest deciding bar
        self.books = self._books(len(candidates), decimals)
        self.position_width = len(HOLDING if lowered.fixed_size else POSITION)
        program = (
            candidates[0].program(decimals) if definition.fee_per_unit or definition.fee_minimum else None
        )
        self.fee_per_lot = program.fee_per_lot if program else 0
        fields = schedule.fields | {
            "assets": assets,
            "broker": kernel_cache.address(lowered.broker.recipe),
            "sort": kernel_cache.address(("ranking", "sort")) if definition.max_positions else 0,
            "position_size": 8 * self.position_width,
            "highs": schedule.offsets(lowered.highs)[0],
            "lows": schedule.offsets(lowered.lows)[0],
            "fee_minimum": round(program.fee_minimum) if program else 0,
            "high_first": definition.both_levels is BothLevels.HIGH_FIRST,
        }
        if max(self.books[0, BOOK.index("cash")], fields["fee_minimum"]) >= MOST:
            raise overflow()
        self.blocks = kernel_cache.address(("steps", "blocks"))
        self.blank, self.parts, self.pointers = state_of(fields, self.books, schedule.scratch_size)
        self.size = 8 * self.parts["arenas"].start + assets * schedule.arena_size  # of a run, in bytes

    def _books(self, count: int, decimals: int) -> np.ndarray:
        definition = self.lowered.definition
        columns = {
            "signals": self.schedule.offsets(self.lowered.words),
            "operands": self.schedule.broker_operands,
            "cash": [min(definition.starting_cash(decimals), MOST)],
        }
        if definition.max_positions:
            columns["places"] = self.numbers.of(definition.max_positions, lambda most: min(int(most), MOST))
        for name in ("trail", "share"):
            if tree := getattr(definition, name):
                ratios = self.numbers.of(tree, partial(_ratio, f"a {name}"))
                columns[f"{name}_top"], columns[f"{name}_bottom"] = map(list, zip(*ratios, strict=True))
        if count == 1:
            return np.array([[columns.get(name, [0])[0] for name in BOOK]], np.int64)
        books = np.zeros((count, len(BOOK)), np.int64)
        for name, column in columns.items():
            books[:, BOOK.index(name)] = column
        return books
