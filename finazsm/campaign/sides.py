"""The two sides of `finazsm diff`: tables are read, and engines are run, untimed, in this process."""

import os
import sys
import traceback
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from finazsm.engines import capabilities, registry
from finazsm.engines.builtin import BUILTINS
from finazsm.engines.description import Kind
from finazsm.engines.frames import Frames
from finazsm.engines.protocol import Adapter, WrongShape, as_fills
from finazsm.errors import BadInput, out_of_memory, say
from finazsm.explain.book import Book, Market, faults, from_ticks, market_of
from finazsm.explain.sources.documents import read_book
from finazsm.explain.sources.options import TableOptions
from finazsm.explain.symbols import listed, spellings
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars, aligned
from finazsm.reading.cells import Routine
from finazsm.reading.options import OPTIONS_FILE, ReadOptions, options_for
from finazsm.reading.read import read_all, read_assets
from finazsm.trading.contract import Execution, Terms

T = TypeVar("T")
PACKAGE = Path(__file__).parents[1]


#: Flags that describe the bars when they are given for all, and a table only when given for its side.
FOR_BARS: dict[str, Any] = {"columns": None, "price_scale": None, "decimals": None, "drop_invalid": False}
ORACLE = "ORACLE"


@dataclass(frozen=True)
class Side:
    name: str  # a file of trades, file.py:function, or an engine's name
    reading: ReadOptions = field(default_factory=ReadOptions)  # what was given for this side alone
    table: TableOptions = field(default_factory=TableOptions)


@dataclass(frozen=True)
class Setting:
    """What both sides share."""

    data: Path | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    strategy: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    execution: Execution = Execution.NEXT_OPEN
    portfolio: bool = False


def books(sides: Sequence[Side], setting: Setting) -> tuple[list[Book], Market]:
    """Each side's fills, and the bars by symbol."""
    sides = [
        own if Path(own.name).exists() else replace(own, name=registry.canonical(own.name)) for own in sides
    ]
    engines = list(dict.fromkeys(side.name for side in sides if _is_engine(side.name)))
    if engines and not setting.data:
        raise BadInput(f"{engines[0]} is an engine, and needs bars to run on. Pass --data FILE.")
    if not engines and (setting.strategy or setting.params):
        raise BadInput("--strategy and --param are for an engine, but both sides are tables. Leave them out.")
    for side in sides:
        if side.name in engines and replace(side.reading, symbol=None) != ReadOptions():
            raise BadInput(f"{side.name} is an engine, and reads no table. Leave out the flags for its side.")
    found = {at: _table(side, setting) for at, side in enumerate(sides) if side.name not in engines}
    bars, market = _bars(setting, bool(engines), list(found.values())) if setting.data else (None, {})
    if engines and bars is not None:
        adapters = {name: _load(name) for name in engines}
        strategy = _strategy(setting, adapters.values())
        for at, side in enumerate(sides):
            if side.name in engines:
                again = at and side == sides[0]
                found[at] = found[0] if again else _run(side, adapters[side.name], bars, strategy, setting)
        if ORACLE in engines:
            fee_bps = strategy.terms(Terms(setting.execution)).fee_bps
            found = {at: _charged(book, float(fee_bps), bars.decimals) for at, book in found.items()}
    symbols = [side.reading.symbol or setting.reading.symbol for side in sides]
    return [_of_symbol(found[at], symbol) for at, symbol in enumerate(symbols)], market


def _charged(book: Book, fee_bps: float, decimals: int) -> Book:
    """Against the oracle, a side that states no fees pays those of the trading rules."""
    if book.states_fees:
        return book
    note = f"{book.name} states no fees, so it is charged the oracle's: {fee_bps:g} bp of each fill."
    ticks = np.round(np.abs(book.units * book.price) * 10.0**decimals * fee_bps / 10_000, 6)
    return replace(book, fee=np.rint(ticks) / 10**decimals, states_fees=True, notes=(*book.notes, note))


def _is_engine(name: str) -> bool:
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
        except BadInput as other:  # if it asks for a flag, the file is the one that the flags were for
            raise (refusal if "Pass --" in str(other) else other) from None


def _table(side: Side, setting: Setting) -> Book:
    """Its side's flags outrank those for all, which outrank a finazsm.toml beside the file."""
    path = Path(side.name)
    beside = [source for source in [path.parent / OPTIONS_FILE] if source.is_file()]
    shared = replace(options_for(path, beside, setting.reading), **FOR_BARS)
    own = {
        f.name: value
        for f in fields(ReadOptions)
        if (value := getattr(side.reading, f.name)) is not f.default
    }
    return _where_they_fit(lambda options: read_book(path, replace(options, **own), side.table), shared)


def _bars(setting: Setting, to_run: bool, tables: Sequence[Book]) -> tuple[Any, Market]:
    """What an engine runs on, and the bars by symbol."""
    data = setting.data
    assert data is not None
    series = _where_they_fit(partial(read_assets if setting.portfolio else read_all, data), setting.reading)
    for note in dict.fromkeys(note for one in series for note in one.notes if not isinstance(note, Routine)):
        say(f"note: {note}")
    if setting.portfolio:
        if not len(portfolio := aligned({one.symbol: one.bars for one in series})):
            raise BadInput(f"The symbols of {data} share no times. Leave out those of other periods.")
        return portfolio, market_of(portfolio)
    if len(series) == 1:
        several = any(len(book.traded) > 1 for book in tables) and not setting.reading.symbol
        return series[0].bars, {series[0].symbol if several else "": series[0].bars}
    if not to_run:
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


def _strategy(setting: Setting, engines: Collection[type[Adapter]]) -> Strategy:
    """Decorated functions are their own strategy, unless one is named."""
    own = [engine for engine in engines if issubclass(engine, Frames)]
    if setting.strategy or len(own) < len(engines):
        return Strategy.of(setting.strategy or "P01", **setting.params)
    for name in setting.params:
        if not any(engine.takes(name) for engine in own):
            raise BadInput(f"--param {name}: no function has an argument of that name. Check its spelling.")
    return Strategy("own", setting.params)


@contextmanager
def _running(name: str) -> Iterator[None]:
    """What an engine prints goes to standard error, and what it raises is told from its own first frame."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    except BadInput:
        raise
    except WrongShape as error:
        raise BadInput(f"{name}: {error}.") from None
    except (Exception, SystemExit) as error:
        if out_of_memory(error):
            raise
        frames = traceback.extract_tb(error.__traceback__)
        own = [
            f for f in frames if Path(f.filename).is_file() and not Path(f.filename).is_relative_to(PACKAGE)
        ]
        told = "".join([*traceback.format_list(own), *traceback.format_exception_only(error)]).rstrip()
        raise BadInput(f"{name} failed:\n{told}") from None
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def _load(name: str) -> type[Adapter]:
    if name in BUILTINS and Kind.BACKTEST not in BUILTINS[name].kinds:
        raise BadInput(f"{name} runs no backtests. `finazsm adapters` lists those that do.")
    with _running(name):
        adapter = registry.load(name)
        adapter.check()
    return adapter


def _run(side: Side, adapter: type[Adapter], bars: Bars, strategy: Strategy, setting: Setting) -> Book:
    name, symbols = side.name, bars.symbols
    strategy.check_bars(bars)
    if name in BUILTINS:
        strategy.program(bars.decimals)  # refuses a strategy that only its name stands for
    needed = capabilities.features(strategy, setting.execution, bool(symbols))
    if not issubclass(adapter, Frames) and (why := registry.capabilities_of(name, adapter).refusal(needed)):
        raise BadInput(why)
    with _running(name):
        engine = adapter(strategy.terms(Terms(setting.execution))).expecting(strategy, symbols)
        if isinstance(engine, Frames):
            return engine.book(engine.convert(bars), strategy, name, side.table)
        fills = as_fills(engine.backtest(engine.convert(bars), strategy), symbols)
    market = market_of(bars)
    for rule, wrong in faults(fills, market).items():
        if wrong.any():
            raise BadInput(f"{name}: fill {wrong.argmax()} breaks the rule that {rule}. Mend the adapter.")
    book = from_ticks(name, fills, market)
    point_value = np.nan_to_num(side.table.multiplier_of(book.symbols), nan=1)[book.symbol]
    return replace(book, units=book.units * point_value, fee=book.fee * point_value)
