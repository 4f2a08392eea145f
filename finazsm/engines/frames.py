"""`@finazsm.engine`: a function from a DataFrame of prices to its engine's own result, as an adapter."""

import inspect
import tomllib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from finazsm.engines.protocol import Adapter, WrongShape
from finazsm.errors import BadInput
from finazsm.explain.book import Book, Market, market_of
from finazsm.explain.sources.options import TableOptions
from finazsm.explain.sources.results import book_from
from finazsm.explain.ticks import to_ticks
from finazsm.language.model import Strategy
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


def frame_of(market: Market) -> pd.DataFrame:
    """As backtesting.py and vectorbt expect it. Several symbols are a second level of columns."""
    columns = {
        (name.title(), symbol): getattr(bars, name) / (10**bars.decimals if name in PRICES else 1)
        for name in (*PRICES, "volume")
        for symbol, bars in market.items()
    }
    times = next(iter(market.values())).timestamp.astype("datetime64[ns]")
    frame = pd.DataFrame(columns, pd.DatetimeIndex(times, name="Date")).fillna(0)
    return frame.droplevel(1, axis=1) if "" in market else frame


class Frames(Adapter):
    """What the decorator makes. Called with anything but terms, it is still the user's function."""

    function: Callable[..., Any]
    asks: Mapping[str, inspect.Parameter]  # its parameters after the frame
    settings = (
        "Its own result is read into fills inside the clock.",
        "Its fees are rounded half-even to a tick. If its table states none, they are charged by the rule.",
    )

    def __new__(cls, *arguments: Any, **named: Any) -> Any:
        if isinstance(arguments[0] if arguments else named.get("terms"), Terms):
            return super().__new__(cls)
        return cls.function(*arguments, **named)

    def convert(self, bars: Any) -> Data:
        market = market_of(bars)
        return Data(frame_of(market), market)

    @classmethod
    def takes(cls, name: str) -> bool:
        return name in cls.asks or any(ask.kind is ask.VAR_KEYWORD for ask in cls.asks.values())

    def arguments(self, strategy: Strategy) -> dict[str, Any]:
        """The strategy's parameters and the terms, as far as the function asks for them by name."""
        terms: dict[str, Any] = {
            "strategy": strategy.id,
            "execution": self.terms.execution.value,
            "quantity": self.terms.quantity,
            "fee_bps": float(self.terms.fee_bps),
        }
        if "tables" in self.asks:
            terms["tables"] = tomllib.loads(strategy.definition.text if strategy.definition else "")
        given = {name: value for name, value in terms.items() if name in self.asks}
        given |= {name: value for name, value in strategy.params.items() if self.takes(name)}
        for name, ask in self.asks.items():
            if (
                name not in given
                and ask.default is ask.empty
                and ask.kind not in (ask.VAR_KEYWORD, ask.VAR_POSITIONAL)
            ):
                raise BadInput(f"{type(self).__name__} needs {name}. Pass --param {name}=VALUE.")
        return given

    def result(self, data: Data, strategy: Strategy) -> Any:
        """Columns that a run adds to its frame are not there for the next."""
        return self.function(data.frame.copy(deep=False), **self.arguments(strategy))

    def book(self, data: Data, strategy: Strategy, name: str, options: TableOptions) -> Book:
        """Its fills as they are, with nothing rounded."""
        return book_from(self.result(data, strategy), name, options, last_close=data.last_close)

    def backtest(self, data: Data, strategy: Strategy) -> Any:
        result = self.result(data, strategy)
        self.lap("simulate")
        try:
            book = book_from(result, type(self).__name__, timed=True, last_close=data.last_close)
            fills = to_ticks(book, data.market)
        except BadInput as error:
            raise WrongShape(str(error).removesuffix(".")) from None
        if not book.states_fees:
            fills["fee"] = ledger.fees(fills["quantity"] * fills["price"], self.terms.fee_bps)
        self.lap("extract")
        return fills


def engine(function: Callable[..., Any] | None = None, /, **attributes: Any) -> Any:
    """Enter an engine as it is. The function takes a DataFrame of Open, High, Low, Close and Volume with a
    time index, then any parameters by name, and returns its engine's result or a table of trades.

    `attributes` are those of `Adapter`, as in `@engine(capabilities=["exits"])`.
    """
    if function is None:
        return partial(engine, **attributes)
    if unknown := [name for name in attributes if name not in ATTRIBUTES]:
        raise BadInput(f"finazsm.engine takes no {unknown[0]!r}. Use {', '.join(ATTRIBUTES)}.")
    own = {name: getattr(function, name) for name in ("__module__", "__qualname__", "__doc__")}
    attributes["settings"] = (*attributes.get("settings", ()), *Frames.settings)
    own["asks"] = dict(list(inspect.signature(function).parameters.items())[1:])
    return type(function.__name__, (Frames,), own | attributes | {"function": staticmethod(function)})
