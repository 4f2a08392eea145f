"""`finazsm.signals`: a workload's signals, levels and sizes as whole arrays, from the array evaluator."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from finazsm.engines.function_adapter import Workload
from finazsm.engines.in_process import unpacked
from finazsm.errors import BadInput
from finazsm.language.model import Program
from finazsm.language.orders import HIGHEST_LEVEL, MOST_LOTS
from finazsm.language.tree import Node
from finazsm.market.bars import Floats, Ints
from finazsm.runtime import shared_code
from finazsm.runtime.arrays import Bools, Library
from finazsm.runtime.market_arrays import MarketArrays, whole_distance
from finazsm.trading.contract import TIE, Sizing

RULES = ("long", "short", "exit_long", "exit_short")
#: Whether each entry's price is rounded up.
ENTRIES = {"long_stop": True, "long_limit": False, "short_stop": False, "short_limit": True}


@dataclass(frozen=True, eq=False, kw_only=True)
class Signals:
    """One asset's values at each of its closes, named as in a strategy file and rounded as the rules ask.

    A condition that the file lacks never holds. Anything else that it lacks is None. Before the first
    decision no condition holds, and every other array has 0. A level of 0 is no level.
    """

    long: Bools  # only where no other rule overrides it; `short` likewise
    short: Bools
    exit_long: Bools
    exit_short: Bools
    resize: Bools
    stop: Ints | None = None  # this and `target` are distances, in ticks
    target: Ints | None = None
    trail: Fraction | None = None
    stop_price: dict[int, Ints] | None = None  # this and the next go by the position's side, 1 or -1
    target_price: dict[int, Ints] | None = None
    long_stop: Ints | None = None
    long_limit: Ints | None = None
    short_stop: Ints | None = None
    short_limit: Ints | None = None
    units: Ints | None = None  # in lots
    equity_share: Floats | None = None
    cash_share: Fraction | None = None
    cash: int  # at the start, in ticks times lots
    max_positions: int | None = None
    priority: Floats | None = None


def _levels(ticks: Floats, up: bool) -> Ints:
    """`orders.level` of each."""
    whole = np.ceil(ticks - TIE) if up else np.floor(ticks + TIE)
    return np.where(ticks > 0, np.minimum(whole, HIGHEST_LEVEL), 0).astype(np.int64)


def _orders(program: Program, lots: int, lines: dict[Node, Any], bars: int) -> dict[str, Any]:
    """The fields of `Signals` but for the conditions."""
    rules, formulas = program.rules, program.formulas
    found: dict[str, Any] = {"trail": program.trail, "max_positions": program.max_positions}
    for name, node in (("stop", rules.stop), ("target", rules.target)):
        if node:
            found[name] = np.fmin(whole_distance(lines[node]), HIGHEST_LEVEL).astype(np.int64)
    for name, up_for in (("stop_price", -1), ("target_price", 1)):
        if node := getattr(formulas, name):
            found[name] = {side: _levels(lines[node], side == up_for) for side in (1, -1)}
    for name, up in ENTRIES.items():
        if node := getattr(formulas, name):
            found[name] = _levels(lines[node], up)
    size = np.fmax(lines[formulas.size], 0) if formulas.size else None
    if program.sizing is Sizing.CASH_SHARE:
        found["cash_share"] = program.share
    elif program.sizing is Sizing.EQUITY_SHARE:
        found["equity_share"] = np.full(bars, float(program.share or 0)) if size is None else size
    elif size is None:
        found["units"] = np.full(bars, lots)
    else:
        found["units"] = np.minimum(size * float(1 / program.lot) + TIE, MOST_LOTS).astype(np.int64)
    return found | {"cash": program.cash, "priority": formulas.priority and lines[formulas.priority].copy()}


def signals(workload: Workload) -> list[Signals]:
    """Those of each asset, in the order of the symbols. Every call works them out afresh."""
    bars, strategy, terms = unpacked(workload, "finazsm.signals")
    shared_code.check_not_barred("finazsm.signals")
    program = strategy.program(bars.decimals)
    if program.reads_state:
        raise BadInput(
            f"{strategy.id} reads the trade's state, so its signals depend on the fills. Use "
            'finazsm.OrderManager in place of finazsm.signals, or take "state" out of the capabilities.'
        )
    market, resize = MarketArrays(bars, Library()), program.formulas.resize
    features, found = market.indicators(program), []
    for asset, start, rules, lines in zip(
        bars.assets,
        market.starts(program, features),
        market.signals(program, features, distances=False),
        market.lines(filter(None, program.roots[len(RULES) :]), features),
        strict=True,
    ):
        holds = {name: getattr(rules, name) for name in RULES} | {"resize": resize and lines[resize]}
        fields = _orders(program, terms.quantity, lines, len(asset))
        fields |= {name: np.zeros(len(asset), bool) if x is None else x.copy() for name, x in holds.items()}
        for value in fields.values():
            for line in value.values() if isinstance(value, dict) else (value,):
                if isinstance(line, np.ndarray):
                    line[:start] = 0
        found.append(Signals(**fields))
    return found
