"""The adapter protocol: what the harness calls, and in which modes. See docs/reference/adapters.md."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import StrEnum
from time import perf_counter_ns
from typing import Any, Self

import numpy as np

from finazsm.language.model import Strategy
from finazsm.market.bars import Bars, Floats
from finazsm.trading import ledger
from finazsm.trading.contract import FILL_COLUMNS, FORMULA_VERSION, Indicator, Terms

STAGES = ("load", "convert", "indicators", "signals", "simulate", "extract")


class CacheMode(StrEnum):
    COLD_PROCESS_FULL = "COLD_PROCESS_FULL"
    WARM_DATA = "WARM_DATA"
    WARM_FEATURES = "WARM_FEATURES"
    INTENT_REPLAY = "INTENT_REPLAY"
    OPT_FULL = "OPT_FULL"
    APPEND_CONTINUE = "APPEND_CONTINUE"


WHOLE_RUNS = frozenset({CacheMode.COLD_PROCESS_FULL, CacheMode.WARM_DATA, CacheMode.OPT_FULL})


class WrongShape(Exception):
    """An adapter returned something that is not the output it was asked for."""


class Adapter:
    """One engine. The harness makes an instance for each run, and alone starts and stops the clock.

    Write `backtest`, or the four stages that it calls. What passes between the methods is the
    engine's own business. A method is given only what its stage may use: `convert`, which warm modes
    do not time, is never told the strategy.
    """

    #: The cache modes that it can run. A built-in adapter has them in its row.
    modes: frozenset[str] = WHOLE_RUNS
    #: Installed distributions whose versions each sample records.
    distributions: tuple[str, ...] = ()
    #: Every setting or patch that a reader of the report should know of, a sentence each.
    settings: tuple[str, ...] = ()
    #: The version of the trading rules that it follows.
    formula_version: str = FORMULA_VERSION
    #: Which groups of `USER_CAPABILITIES` it runs. A built-in adapter has `can` in its row.
    capabilities: Collection[str] = ()
    #: The terms that it really applied, by the keys of `effective_terms.TERMS`. The rest are as sent.
    applied: Mapping[str, Any] = {}
    #: Named numbers about its latest backtest, such as a win rate. `regress` holds them equal.
    figures: Mapping[str, float] = {}
    #: The zone that the user named for the bars' times, if any.
    timezone: str | None = None
    #: The kinds of order to come, which is all that `convert` may know of the strategy.
    features: frozenset[str] = frozenset()
    #: A portfolio's symbols, by which fills may name their asset.
    symbols: Sequence[str] = ()
    #: Whether this is the process's only run, so that first-call costs count.
    cold: bool = False
    _lapped: int

    def __init__(self, terms: Terms, cores: int = 1) -> None:
        self.terms = terms
        self.cores = cores
        self.reset_laps()

    def expecting(self, strategy: Strategy | None, symbols: Sequence[str] = ()) -> Self:
        """Called by the harness, before anything else."""
        self.features, self.symbols = strategy.features if strategy else frozenset(), symbols
        return self

    @classmethod
    def check(cls) -> None:
        """Raise `Unavailable` if the engine imports but cannot do this adapter's work."""

    def remarks(self, strategy: Strategy) -> Iterable[str]:
        """More `settings`, for this strategy alone."""
        return ()

    def convert(self, bars: Any) -> Any:
        """Put the Bars, of one asset or several, in the engine's own form: the other methods' `data`."""
        return bars

    def indicators(self, data: Any, strategy: Strategy) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has neither backtest() nor indicators()")

    def signals(self, data: Any, strategy: Strategy, features: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no signals()")

    def simulate(self, data: Any, targets: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no simulate()")

    def extract(self, data: Any, result: Any) -> Any:
        """The fills: a mapping or DataFrame with the columns bar, side, quantity, price and fee."""
        return result

    def backtest(self, data: Any, strategy: Strategy) -> Any:
        """From indicators to fills."""
        features = self.indicators(data, strategy)
        self.lap("indicators")
        return self.from_features(data, strategy, features)

    def from_features(self, data: Any, strategy: Strategy, features: Any) -> Any:
        """From signals to fills: what WARM_FEATURES times."""
        targets = self.signals(data, strategy, features)
        self.lap("signals")
        return self.from_targets(data, targets)

    def from_targets(self, data: Any, targets: Any) -> Any:
        """From the simulation to fills: what INTENT_REPLAY times."""
        result = self.simulate(data, targets)
        self.lap("simulate")
        fills = self.extract(data, result)
        self.lap("extract")
        return fills

    def sweep(self, data: Any, candidates: Sequence[Strategy], last_close: Any) -> Any:
        """One row of (fill count, fees, final equity) for each candidate, all of one strategy."""
        return [
            ledger.summarise(as_fills(self.backtest(data, candidate), self.symbols), last_close)
            for candidate in candidates
        ]

    def checkpoint(self, data: Any, strategy: Strategy) -> Any:
        """Run the earlier bars, and return the state from which `resume` goes on."""
        raise NotImplementedError(f"{type(self).__name__} has no checkpoint()")

    def resume(self, state: Any, bars: Any) -> Any:
        """The fills in the appended `bars` alone, with bars numbered over the whole series."""
        raise NotImplementedError(f"{type(self).__name__} has no resume()")

    def values(self, data: Any, indicator: Indicator) -> Sequence[Any]:
        """One sequence of values, in ticks, for each of `indicator.lines`."""
        raise NotImplementedError(f"{type(self).__name__} has no values()")

    def grid(self, data: Any, name: str, periods: Sequence[int]) -> Sequence[Any]:
        """One row of values for each period of a one-line indicator."""
        return [self.values(data, Indicator(name, period))[0] for period in periods]

    def lap(self, stage: str) -> None:
        """Book the time since the last lap to one of STAGES. It never changes the wall time."""
        now = perf_counter_ns()
        self.laps[stage] += now - self._lapped
        self._lapped = now

    def reset_laps(self) -> None:
        self.laps: dict[str, int] = defaultdict(int)
        self._lapped = perf_counter_ns()


HighLowClose = tuple[Floats, ...]


class OnFloats(Adapter):
    """A base for indicator libraries, whose own form of the bars is float64 high, low and close."""

    def convert(self, bars: Bars) -> HighLowClose:
        return tuple(column.astype(np.float64) for column in (bars.high, bars.low, bars.close))


def whole_numbers(column: Any, name: str) -> np.ndarray:
    """`column` as int64. Nothing is rounded: a fraction of a tick is a wrong answer."""
    given = np.asarray(column)
    if given.dtype == np.int64:
        return given
    try:
        with np.errstate(invalid="ignore"):
            whole = given.astype(np.int64)
        if given.dtype.kind in "iufO" and np.array_equal(whole, given):
            return whole
    except (TypeError, ValueError, OverflowError):
        pass
    raise WrongShape(f"{name} must hold whole numbers; prices and fees are in ticks")


def _places(column: Any, symbols: Sequence[str]) -> np.ndarray:
    given, places = np.asarray(column), {symbol: place for place, symbol in enumerate(symbols)}
    found = given if given.dtype.kind in "iu" else np.array([places.get(name, -1) for name in given.tolist()])
    if ((found < 0) | (found >= len(symbols))).any():
        raise WrongShape(f"the column symbol must hold the portfolio's symbols, like {symbols[0]!r}")
    return found.astype(np.int64, copy=False)


def as_fills(result: Any, symbols: Sequence[str] = ()) -> ledger.Fills:
    """Check an adapter's answer, and return it as int64 columns. A symbol becomes its place in `symbols`."""
    names = (*FILL_COLUMNS, "symbol") if symbols else FILL_COLUMNS
    wanted = f"return a dict or a table with the columns {', '.join(names)}"
    # A mapping or pandas; Arrow; Polars.
    has = (
        result.keys() if hasattr(result, "keys") else getattr(getattr(result, "schema", None), "names", None)
    )
    if has is None:
        raise WrongShape(f"the adapter returned {type(result).__name__}; {wanted}")
    if missing := [name for name in names if name not in (has() if callable(has) else has)]:
        raise WrongShape(f"the fills lack {', '.join(missing)}; {wanted}")
    fills = {name: whole_numbers(result[name], f"the column {name}") for name in FILL_COLUMNS}
    if symbols:
        fills["symbol"] = _places(result["symbol"], symbols)
    shapes = {name: column.shape for name, column in fills.items()}
    if len(set(shapes.values())) > 1 or fills["bar"].ndim != 1:
        raise WrongShape(f"each column needs one value per fill, but their shapes are {shapes}")
    return fills
