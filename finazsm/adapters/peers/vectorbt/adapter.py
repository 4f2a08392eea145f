"""VECTORBT: its indicator and simulation kernels, on its Rust engine where that is installed.

The kernels are the ones behind `MA.run` and `Portfolio.from_orders`, called without the pandas
wrappers. Arrays are always C-ordered with a column for each candidate, because another layout would
be another Numba signature, compiled inside the clock.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from vectorbt._engine import is_rust_available
from vectorbt.generic import dispatch as generic
from vectorbt.portfolio import dispatch as portfolio
from vectorbt.portfolio.enums import Direction, OrderSide

from finazsm.adapters.peers import rules
from finazsm.adapters.protocol import Adapter, as_fills
from finazsm.market.bars import Bars, Floats
from finazsm.trading.contract import RULES, Execution, Strategy
from finazsm.trading.ledger import Fills, summarise

RUST = is_rust_available()
CHUNK_CELLS = 1 << 17  # bars x candidates in one simulation; wider ones leave the cache and are slower
KEPT_CELLS = 1 << 26  # bars x lines that a sweep keeps


def _rolling(x: Floats, period: int, how: str) -> Floats:
    return getattr(generic, f"rolling_{how}_1d")(x, period, period)


class Data(NamedTuple):
    lines: rules.ArrayLines
    price: Floats  # one column: what an order made at each bar's close would pay


class Vectorbt(Adapter):
    distributions = ("vectorbt", "vectorbt-rust" if RUST else "numba")
    settings = (
        "It runs on its Rust engine, with simulate_from_signals."
        if RUST
        else "It runs on Numba, with simulate_from_orders: vectorbt-rust, which is faster, is not installed.",
        "Its kernels are called on NumPy arrays, without the pandas wrappers, logs or stops.",
        "Its exponential average is given the contract's seed, and the rsi is made of two of them.",
        "A sweep computes each distinct period once, and broadcasts over chunks of columns.",
        rules.CENTRED,
        rules.FEES,
    )

    @property
    def lag(self) -> int:
        return int(self.terms.execution is Execution.NEXT_OPEN)

    def convert(self, bars: Bars) -> Data:
        prices = [np.subtract(x, bars.close[0], dtype=np.float64) for x in (bars.high, bars.low, bars.close)]
        price = np.append(bars.open[1:], np.nan) if self.lag else bars.close.astype(np.float64)
        return Data(rules.ArrayLines(prices, _rolling, generic.ewm_mean_1d), price.reshape(-1, 1))

    def indicators(self, data: Data, strategy: Strategy) -> list[Floats]:
        return [data.lines.line(*need) for need in rules.needs(strategy)]

    def signals(self, data: Data, strategy: Strategy, features: list[Floats]) -> dict[str, Any]:
        return self._signals(data, [strategy], [features])

    def _signals(self, data: Data, strategies: Sequence[Strategy], features: Any) -> dict[str, Any]:
        """The simulator's arguments. Numba cannot cache the one that takes signals, so it gets orders."""
        close, leave_target = data.lines.close, RULES[strategies[0].id].leave_target
        pairs = [rules.conditions(one, close, lines) for one, lines in zip(strategies, features, strict=True)]
        if RUST:
            entries, exits = (np.column_stack(columns) for columns in zip(*pairs, strict=True))
            return {
                "entries": entries,
                "exits": exits,
                "direction": np.asarray(Direction.Both if leave_target else Direction.LongOnly),
                "size": np.asarray(float(self.terms.quantity)),
                "use_stops": False,
            }
        size, most = np.full((len(close), len(pairs)), np.nan), 0
        for column, (enter, leave) in enumerate(pairs):
            signal = enter.view(np.int8) - leave.view(np.int8)
            at = np.flatnonzero(np.diff(signal, prepend=np.int8(0)).astype(bool) & (enter | leave))
            change = np.diff(np.where(enter[at], 1, leave_target), prepend=0)
            size[at, column] = np.where(change, change * self.terms.quantity, np.nan)
            most += len(at)
        return {"size": size, "max_orders": most}

    def simulate(self, data: Data, targets: dict[str, Any]) -> Any:
        shape = targets["entries" if RUST else "size"].shape
        groups, cash, order = (
            np.ones(shape[1], np.int64),
            np.full(shape[1], np.inf),
            np.zeros(shape, np.int64),
        )
        simulator = portfolio.simulate_from_signals if RUST else portfolio.simulate_from_orders
        return simulator(shape, groups, cash, order, price=data.price, ffill_val_price=False, **targets)[0]

    def extract(self, data: Data, result: Any) -> Fills:
        units = np.where(result["side"] == OrderSide.Buy, result["size"], -result["size"])
        return rules.charged(result["idx"] + self.lag, units, result["price"], self.terms)

    def sweep(self, data: Data, candidates: Sequence[Strategy], last_close: int) -> Any:
        line = lru_cache(KEPT_CELLS // len(data.price))(data.lines.line)
        width, rows = max(1, CHUNK_CELLS // len(data.price)), []
        for start in range(0, len(candidates), width):
            chunk = candidates[start : start + width]
            features = [[line(*need) for need in rules.needs(candidate)] for candidate in chunk]
            self.lap("indicators")
            targets = self._signals(data, chunk, features)
            self.lap("signals")
            records = self.simulate(data, targets)
            self.lap("simulate")
            for own in np.split(records, np.searchsorted(records["col"], range(1, len(chunk)))):
                rows.append(summarise(as_fills(self.extract(data, own)), last_close))
            self.lap("extract")
        return rows
