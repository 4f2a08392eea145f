"""FUSED: indicators, signals and ledger in one compiled pass. A backtest is a sweep of one candidate."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from finazsm.adapters.fused import kernel
from finazsm.adapters.protocol import Adapter
from finazsm.market.bars import Bars, Ints
from finazsm.trading.contract import FILL_COLUMNS, RULES, TIE, Execution, Strategy
from finazsm.trading.ledger import Fills


def _candidate(strategy: Strategy, line: Callable[[int, int], int]) -> tuple[float, ...]:
    """The strategy as a kernel.CANDIDATE. A line with a weight of 0 only has to be defined."""
    p = strategy.params
    match strategy.id:
        case "P01" | "P02":
            kind = kernel.EMA if strategy.id == "P01" else kernel.SMA
            fast, slow = line(kind, p["fast"]), line(kind, p["slow"])
            return fast, slow, fast, slow, 1, 1, TIE, -TIE
        case "P04":
            rsi = line(kernel.RSI, p["period"])
            return rsi, rsi, rsi, rsi, 0, 0, TIE - p["lower"], -TIE - p["upper"]
        case "P06":
            middle, deviation = line(kernel.SMA, p["period"]), line(kernel.DEVIATION, p["period"])
            return middle, deviation, middle, deviation, p["k"], 0, TIE, -TIE
    upper, lower = line(kernel.HIGHEST, p["entry"]), line(kernel.LOWEST, p["exit"])
    return upper, lower, lower, upper, 0, 0, TIE, -TIE


class Fused(Adapter):
    distributions = ("numba", "llvmlite")
    settings = (
        "One Numba function goes from bars to fills, so its whole time is booked to the simulation.",
        "The first call loads it from Numba's disk cache, or compiles it if it is not there.",
        "A sweep computes each distinct period once, and has one thread for each core it is given.",
    )

    def backtest(self, data: Bars, strategy: Strategy) -> Fills:
        books, fills = self._run(data, [strategy], record=True)
        self.lap("simulate")
        return dict(zip(FILL_COLUMNS, fills[:, : books[0, 0]], strict=True))

    def sweep(self, data: Bars, candidates: Sequence[Strategy], last_close: int) -> Ints:
        share = -(-len(candidates) // self.cores)
        parts = [candidates[start : start + share] for start in range(0, len(candidates), share)]
        with ThreadPoolExecutor(self.cores) as pool:  # it starts no thread until it is given work
            others = pool.map(lambda part: self._run(data, part)[0], parts[1:])
            count, fees, cash, target = np.vstack([self._run(data, parts[0])[0], *others]).T
        self.lap("simulate")
        return np.column_stack((count, fees, cash - fees + target * self.terms.quantity * last_close))

    def _run(self, bars: Bars, strategies: Sequence[Strategy], record: bool = False) -> tuple[Ints, Ints]:
        numbers: dict[tuple[int, int], int] = {}

        def line(kind: int, period: int) -> int:
            return numbers.setdefault((kind, period), len(numbers))

        candidates = np.array([_candidate(strategy, line) for strategy in strategies], kernel.CANDIDATE)
        lines = np.zeros(len(numbers), kernel.LINE)
        lines["kind"], lines["period"] = zip(*numbers, strict=True)
        lag, prices = (1, bars.open) if self.terms.execution is Execution.NEXT_OPEN else (0, bars.close)
        terms = lag, self.terms.quantity, self.terms.fee_bps, RULES[strategies[0].id].leave_target
        return kernel.run(bars.high, bars.low, bars.close, prices, terms, lines, candidates, record)
