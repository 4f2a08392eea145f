"""`@finazsm.engine`: a function from a DataFrame of prices to its engine's own result, as an adapter."""

import inspect
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from finazsm.engines import figures
from finazsm.engines.own_strategy import ANY_KEYWORD, Arguments
from finazsm.engines.protocol import Adapter, WrongShape
from finazsm.errors import BadInput
from finazsm.explain.as_arrays import as_arrays
from finazsm.explain.book import Book, Market, market_of, on_common_ground, times_of
from finazsm.explain.clock import fit
from finazsm.explain.sources.options import TableOptions
from finazsm.explain.sources.results import book_from
from finazsm.explain.ticks import to_ticks
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars, Floats, Ints
from finazsm.trading import ledger
from finazsm.trading.contract import Terms

PRICES = ("open", "high", "low", "close")
ATTRIBUTES = ("capabilities", "applied", "distributions", "settings", "formula_version")


class Data(NamedTuple):
    frame: pd.DataFrame
    market: Market

    @property
    def last_close(self) -> float | None:
        """Of a single asset."""
        return float(self.frame["Close"].iloc[-1]) if "" in self.market else None


def _columns(bars: Bars, times: Ints) -> dict[str, Floats]:
    """With a row for each of `times`, which is NaN where the asset has no bar."""
    own = {name.title(): getattr(bars, name) / 10**bars.decimals for name in PRICES}
    own["Volume"] = np.nan_to_num(bars.volume)
    own |= {name: column for name, column in bars.columns.items() if name not in own}
    if len(bars) == len(times):
        return own
    spread = np.full((len(own), len(times)), np.nan)
    spread[:, times.searchsorted(bars.timestamp)] = list(own.values())
    return dict(zip(own, spread, strict=True))


def frame_of(market: Market, zone: str | None = None) -> pd.DataFrame:
    """As backtesting.py and vectorbt expect it. Several symbols are a second level of columns."""
    each = {symbol: _columns(bars, times_of(market)) for symbol, bars in market.items()}
    columns = {(name, symbol): each[symbol][name] for name in next(iter(each.values())) for symbol in each}
    times = times_of(market).astype("datetime64[ns]")
    index = pd.DatetimeIndex(times, name="Date")
    frame = pd.DataFrame(columns, index.tz_localize("UTC").tz_convert(zone) if zone else index)
    return frame.droplevel(1, axis=1) if "" in market else frame


class Frames(Adapter):
    """What the decorator makes. Called with anything but terms, it is still the user's function."""

    function: Callable[..., Any]
    asks: Arguments
    _returned: tuple[Any, dict[str, float]] = (None, {})  # the latest result, and the figures named beside it
    settings = ("Its own result is read into fills inside the clock.",)

    def __new__(cls, *arguments: Any, **named: Any) -> Any:
        if isinstance(arguments[0] if arguments else named.get("terms"), Terms):
            return super().__new__(cls)
        return cls.function(*arguments, **named)

    def convert(self, bars: Any) -> Data:
        market = market_of(bars)
        return Data(frame_of(market, self.timezone), market)

    def remarks(self, strategy: Strategy) -> Iterable[str]:
        rule = "Its fees are rounded half-even to a tick. If it states none, they are charged by the rule."
        return [rule] if strategy.definition else []

    @property
    def figures(self) -> Mapping[str, float]:  # type: ignore[override]
        """Worked out only when asked for, which is never inside the clock."""
        return figures.stated_by(self._returned[0]) | self._returned[1]

    def arguments(self, data: Data, strategy: Strategy) -> dict[str, Any]:
        """The strategy's parameters and the terms, as far as the function asks for them by name."""
        lot = strategy.lot
        terms: dict[str, Any] = {
            "strategy": strategy.id,
            "execution": self.terms.execution.value,
            "quantity": self.terms.quantity if lot == 1 else float(self.terms.quantity * lot),
            "lot": float(lot),
            "fee_bps": float(self.terms.fee_bps),
            "tick": 1 / 10 ** next(iter(data.market.values())).decimals,
        }
        if not strategy.definition:
            del terms["lot"]  # a function that is its own strategy keeps its own default
        if "tables" in self.asks:
            terms["tables"] = tomllib.loads(strategy.definition.text if strategy.definition else "")
        given = {name: value for name, value in terms.items() if name in self.asks}
        given |= {
            name: value for name, value in strategy.params.items() if {name, ANY_KEYWORD} & self.asks.keys()
        }
        for name, has_default in self.asks.items():
            if name not in given and not has_default:
                raise BadInput(f"{type(self).__name__} needs {name}. Pass --param {name}=VALUE.")
        return given

    def result(self, data: Data, strategy: Strategy) -> Any:
        """Columns that a run adds to its frame are not there for the next."""
        returned = self.function(data.frame.copy(deep=False), **self.arguments(data, strategy))
        self._returned = figures.split(returned)
        return self._returned[0]

    def book(self, data: Data, strategy: Strategy, name: str, options: TableOptions) -> Book:
        """Its fills as they are, with nothing rounded."""
        return self._in_utc(
            book_from(self.result(data, strategy), name, options, last_close=data.last_close), data
        )

    def _in_utc(self, book: Book, data: Data) -> Book:
        """Times with no zone may be in UTC, as backtrader gives them, or local. The bars tell which."""
        if not self.timezone or book.numbered or not len(book):
            return book
        earlier = np.ones(len(book), bool)  # of the two readings of an hour that is repeated
        local = pd.to_datetime(book.time).tz_localize(self.timezone, earlier, "shift_forward")
        readings = book, replace(book, time=local.as_unit("ns").asi8)
        placed = (on_common_ground(one, one, data.market) for one in readings)
        return readings[int(np.argmax([fit(one, series, on_stamps=True) for one, _, series, _ in placed]))]

    def _timed(self, data: Data, strategy: Strategy, form: Callable[[Book], Any]) -> Any:
        result = self.result(data, strategy)
        self.lap("simulate")
        try:
            book = book_from(result, type(self).__name__, timed=True, last_close=data.last_close)
            fills = form(self._in_utc(book, data))
        except BadInput as error:
            raise WrongShape(str(error).removesuffix(".")) from None
        self.lap("extract")
        return fills

    def fills_in_floats(self, data: Data, strategy: Strategy) -> Any:
        """For work that no oracle checks: any prices and sizes, and the engine's own fees."""
        return self._timed(data, strategy, as_arrays)

    def backtest(self, data: Data, strategy: Strategy) -> Any:
        def in_ticks(book: Book) -> dict[str, Any]:
            fills = to_ticks(book, data.market, strategy.lot)
            if not book.states_fees:
                program = strategy.definition and strategy.program(next(iter(data.market.values())).decimals)
                more = (fills["quantity"], program.fee_per_lot, program.fee_minimum) if program else ()
                fills["fee"] = ledger.fees(fills["quantity"] * fills["price"], self.terms.fee_bps, *more)
            return fills

        return self._timed(data, strategy, in_ticks)


def engine(function: Callable[..., Any] | None = None, /, **attributes: Any) -> Any:
    """Enter an engine as it is. The function takes a DataFrame of Open, High, Low, Close and Volume with a
    time index, and with any columns that a strategy file names. Then it takes any parameters by name, and
    returns its engine's result or a table of trades.

    `attributes` are those of `Adapter`, as in `@engine(capabilities=["exits"])`.
    """
    if function is None:
        return partial(engine, **attributes)
    if unknown := [name for name in attributes if name not in ATTRIBUTES]:
        raise BadInput(f"finazsm.engine takes no {unknown[0]!r}. Use {', '.join(ATTRIBUTES)}.")
    own = {
        name: getattr(function, name)
        for name in ("__module__", "__qualname__", "__doc__")
        if hasattr(function, name)
    }
    attributes["settings"] = (*attributes.get("settings", ()), *Frames.settings)
    own["asks"] = {
        ANY_KEYWORD if one.kind is one.VAR_KEYWORD else one.name: one.default is not one.empty
        or one.kind is one.VAR_KEYWORD
        for one in list(inspect.signature(function).parameters.values())[1:]
        if one.kind is not one.VAR_POSITIONAL
    }
    return type(
        getattr(function, "__name__", "function"),
        (Frames,),
        own | attributes | {"function": staticmethod(function)},
    )
