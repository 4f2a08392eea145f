"""`@finazsm.engine`: a function from a DataFrame of prices to its engine's own result, as an adapter."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from finazsm.adapters.protocol import Adapter, WrongShape
from finazsm.diff.book import Book, Market, market_of
from finazsm.diff.results import book_from
from finazsm.diff.tables import Given
from finazsm.diff.ticks import to_ticks
from finazsm.errors import BadInput
from finazsm.trading import ledger
from finazsm.trading.contract import Strategy, Terms

PRICES = ("open", "high", "low", "close")


class Data(NamedTuple):
    frame: pd.DataFrame
    market: Market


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

    def arguments(self, strategy: Strategy) -> dict[str, Any]:
        """The strategy's parameters and the terms, as far as the function asks for them by name."""
        asks = list(inspect.signature(self.function).parameters.values())[1:]
        terms = {
            "strategy": strategy.id,
            "execution": self.terms.execution.value,
            "quantity": self.terms.quantity,
            "fee_bps": self.terms.fee_bps,
        }
        names, takes_all = {ask.name for ask in asks}, any(ask.kind is ask.VAR_KEYWORD for ask in asks)
        given = {name: value for name, value in terms.items() if name in names}
        given |= {name: value for name, value in strategy.params.items() if takes_all or name in names}
        for ask in asks:
            if (
                ask.default is ask.empty
                and ask.name not in given
                and ask.kind not in (ask.VAR_KEYWORD, ask.VAR_POSITIONAL)
            ):
                raise BadInput(f"{type(self).__name__} needs {ask.name}. Pass --param {ask.name}=VALUE.")
        return given

    def result(self, data: Data, strategy: Strategy) -> Any:
        """Columns that a run adds to its frame are not there for the next."""
        return self.function(data.frame.copy(deep=False), **self.arguments(strategy))

    def book(self, data: Data, strategy: Strategy, name: str, given: Given) -> Book:
        """Its fills as they are, with nothing rounded."""
        return book_from(self.result(data, strategy), name, given)

    def backtest(self, data: Data, strategy: Strategy) -> Any:
        result = self.result(data, strategy)
        self.lap("simulate")
        try:
            book = book_from(result, type(self).__name__, spread_fees=True)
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

    `attributes` are those of `Adapter`, as in `@engine(distributions=["vectorbt"])`.
    """
    if function is None:
        return partial(engine, **attributes)
    known = [name for name in Adapter.__annotations__ if not name.startswith("_")]
    if unknown := [name for name in attributes if name not in known]:
        raise BadInput(f"finazsm.engine takes no {unknown[0]!r}. Use {', '.join(known)}.")
    own = {name: getattr(function, name) for name in ("__module__", "__qualname__", "__doc__")}
    attributes["settings"] = (*attributes.get("settings", ()), *Frames.settings)
    return type(function.__name__, (Frames,), own | attributes | {"function": staticmethod(function)})
