"""The two sides of `finazsm diff`: tables are read, and engines are run."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from finazsm.api import engine_sides
from finazsm.api.engine_sides import Setting
from finazsm.engines import figures, registry
from finazsm.engines.builtin import BUILTINS
from finazsm.engines.frames import engine
from finazsm.engines.programs.command import is_program
from finazsm.engines.protocol import Adapter
from finazsm.errors import BadInput, NeedsFlag
from finazsm.explain.book import Book, Market, market_of
from finazsm.explain.sources.documents import read_book
from finazsm.explain.sources.engines import result_of
from finazsm.explain.sources.options import TableOptions
from finazsm.explain.sources.results import book_from
from finazsm.explain.symbols import listed, spellings
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars, aligned, together
from finazsm.plan.universe import check_columns, columns_of, keeps_own_dates
from finazsm.reading.cells import Routine
from finazsm.reading.options import OPTIONS_FILE, ReadOptions, options_for
from finazsm.reading.read import read_all, read_assets
from finazsm.trading.contract import Terms
from finazsm.trading.lots import scaled

T = TypeVar("T")


#: Flags that describe the bars when they are given for all, and a table only when given for its side.
FOR_BARS: dict[str, Any] = {"columns": None, "price_scale": None, "decimals": None, "drop_invalid": False}
ORACLE = "ORACLE"


@dataclass(frozen=True, eq=False)
class Side:
    name: str  # a file of trades, file.py:function or an engine's name; or else what `held` is called
    reading: ReadOptions = field(default_factory=ReadOptions)  # what was given for this side alone
    table: TableOptions = field(default_factory=TableOptions)
    held: Any = None  # an Adapter, an engine's result or a table that was given in Python

    @classmethod
    def of(cls, given: Any, letter: str = "", *options: Any) -> "Side":
        if isinstance(given, str | os.PathLike):
            name = str(given)
            return cls(name if os.path.exists(name) else registry.canonical(name), *options)  # noqa: PTH110
        if given is None:
            raise BadInput("A side is None. Give a file, an engine's result, a table or a function.")
        if isinstance(given, type) or (callable(given) and result_of(given, None) is None):
            held = given if isinstance(given, type) and issubclass(given, Adapter) else engine(given)
            return replace(cls(held.__name__, *options), held=held)
        return replace(cls(f"{letter} ({type(given).__name__})".lstrip(), *options), held=given)

    def adapter(self) -> type[Adapter] | None:
        """None unless it is an engine to run."""
        if self.held is not None:
            return self.held if isinstance(self.held, type) else None
        return engine_sides.load(self.name) if _is_engine(self.name) else None


def books(sides: Sequence[Side], setting: Setting) -> tuple[list[Book], Market]:
    """Each side's fills, and the bars by symbol."""
    engines = {at: adapter for at, side in enumerate(sides) if (adapter := side.adapter())}
    for side in (sides[at] for at in engines):
        if not setting.data:
            raise BadInput(f"{side.name} is an engine, and needs bars to run on. Pass --data FILE.")
        if replace(side.reading, symbol=None) != ReadOptions():
            raise BadInput(f"{side.name} is an engine, and reads no table. Leave out the flags for its side.")
    if not engines and (setting.strategy or setting.params):
        raise BadInput("--strategy and --param are for an engine, but both sides are tables. Leave them out.")
    found = {at: _table(side, setting) for at, side in enumerate(sides) if at not in engines}
    strategy = engine_sides.strategy_for(setting, engines.values()) if engines else None
    bars, market = _bars(setting, strategy, list(found.values())) if setting.data else (None, {})
    if strategy and bars is not None:
        for at, adapter in engines.items():
            found[at] = engine_sides.run(sides[at].name, adapter, strategy, setting, sides[at].table, bars)
        if any(sides[at].name == ORACLE for at in engines):
            found = {at: _charged(book, strategy, bars.decimals) for at, book in found.items()}
    symbols = [side.reading.symbol or setting.reading.symbol for side in sides]
    return [_of_symbol(found[at], symbol) for at, symbol in enumerate(symbols)], market


def _charged(book: Book, strategy: Strategy, decimals: int) -> Book:
    """Against the oracle, a side that states no fees pays those of the trading rules."""
    if book.states_fees:
        return book
    program, fee_bps = strategy.program(decimals), float(strategy.terms(Terms()).fee_bps)
    more = ", and the file's other costs" * bool(program.fee_per_lot or program.fee_minimum)
    note = f"{book.name} states no fees, so it is charged the oracle's: {fee_bps:g} bp of each fill{more}."
    lots = np.abs(book.units) / float(strategy.lot)
    money = lots * (np.abs(book.price) * 10.0**decimals * fee_bps / 10_000 + float(program.fee_per_lot))
    fee = np.rint(np.round(np.maximum(money, float(program.fee_minimum)), 6))
    return replace(book, fee=scaled(fee, decimals, strategy.lot), states_fees=True, notes=(*book.notes, note))


def _is_engine(name: str) -> bool:
    if is_program(name):
        return True
    if name.endswith(".py"):
        raise BadInput(f"{name} is Python. Name the function to run, as {name}:function.")
    if Path(name).exists():
        return False
    if "@" in name and (name.partition("@")[0] in BUILTINS or registry.user_file(name.partition("@")[0])):
        raise BadInput(
            f"diff runs engines in its own environment. Write the fills of {name} with `finazsm backtest`."
        )
    if name in BUILTINS or registry.user_file(name) or name in registry.plugins():
        return True
    raise BadInput(
        f"{name}: no such file. Give a table of trades, file.py:function, or a name from `finazsm adapters`."
    )


def _where_they_fit(read: Callable[[ReadOptions], T], options: ReadOptions) -> T:
    """One set of flags serves three files, so a file that they do not fit is read without them."""
    plain = replace(options, date_format=None, decimal_mark=None, encoding=None)
    try:
        return read(options)
    except BadInput as refusal:
        if plain == options:
            raise
        try:
            return read(plain)
        except NeedsFlag:  # so this is the file that the flags were for
            raise refusal from None


def _table(side: Side, setting: Setting) -> Book:
    """Its side's flags outrank those for all, which outrank a finazsm.toml beside the file."""
    path = Path(side.name)
    beside = [source for source in [path.parent / OPTIONS_FILE] if side.held is None and source.is_file()]
    shared = replace(options_for(path, beside, setting.reading), **FOR_BARS)
    own = {
        f.name: value
        for f in fields(ReadOptions)
        if (value := getattr(side.reading, f.name)) is not f.default
    }
    if side.held is not None:
        return book_from(figures.split(side.held)[0], side.name, side.table, reading=replace(shared, **own))
    return _where_they_fit(lambda options: read_book(path, replace(options, **own), side.table), shared)


def _bars(setting: Setting, strategy: Strategy | None, tables: Sequence[Book]) -> tuple[Any, Market]:
    """What an engine runs that strategy on, and the bars by symbol. With no strategy, nothing is run."""
    data = setting.data
    assert data is not None
    read, columns = read_assets if setting.portfolio else read_all, columns_of(strategy)
    series = _where_they_fit(lambda options: read(data, options, columns), setting.reading)
    check_columns(strategy, series)
    setting.notes.extend(note for one in series for note in one.notes if not isinstance(note, Routine))
    if setting.portfolio:
        joined = together if not strategy or keeps_own_dates(strategy) else aligned
        if not len(portfolio := joined({one.symbol: one.keeping(columns) for one in series})):
            raise BadInput(f"The symbols of {data} share no times. Leave out those of other periods.")
        return portfolio, market_of(portfolio)
    if len(series) == 1:
        several = any(len(book.traded) > 1 for book in tables) and not setting.reading.symbol
        return series[0].keeping(columns), {series[0].symbol if several else "": series[0].bars}
    if not strategy:
        return None, {one.symbol: one.bars for one in series}
    raise BadInput(f"{data} holds {len(series)} symbols. Choose one with --symbol, or pass --portfolio.")


def _of_symbol(book: Book, symbol: str | None) -> Book:
    if symbol is None or len(book.traded) <= 1:
        return book
    traded = book.traded
    found = [symbol] if symbol in traded else [own for own in traded if symbol.casefold() in spellings(own)]
    if len(found) != 1:
        fault = f"has several symbols that could be {symbol}" if found else f"has no fills of {symbol}"
        raise BadInput(f"{book.name} {fault}. Give --symbol one of {listed(found or traded)}.")
    return book.take(book.symbol == book.symbols.index(found[0]))


def rerunnable(side: Side, setting: Setting) -> tuple[Callable[[Bars], Book], Bars]:
    """An engine as a call that takes any bars; and the user's."""
    if not (adapter := side.adapter()):
        raise BadInput(
            f"{side.name} is a table or a result, which cannot be run again. Give the function that made it, "
            "as file.py:function."
        )
    strategy = engine_sides.strategy_for(setting, [adapter])
    bars, _ = _bars(setting, strategy, [])
    return partial(engine_sides.run, side.name, adapter, strategy, setting, side.table), bars
