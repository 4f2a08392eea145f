"""The two sides of `finazsm diff`: tables are read, and engines are run, untimed, in this process."""

import os
import sys
import traceback
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from finazsm.engines import capabilities, registry
from finazsm.engines.builtin import BUILTINS
from finazsm.engines.description import Kind
from finazsm.engines.frames import Frames
from finazsm.engines.protocol import Adapter, WrongShape, as_fills
from finazsm.errors import BadInput, say
from finazsm.explain.book import Book, Market, faults, from_ticks, known_as, market_of
from finazsm.explain.tables import Given, read_book
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars, aligned
from finazsm.reading.cells import Routine
from finazsm.reading.options import OPTIONS_FILE, ReadOptions, options_for
from finazsm.reading.read import read_all, read_assets
from finazsm.trading.contract import Execution, Terms

T = TypeVar("T")
PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Asked:
    data: Path | None
    options: ReadOptions
    columns: Given
    strategy: str | None
    params: dict[str, Any]
    execution: Execution
    portfolio: bool


def books(names: Sequence[str], asked: Asked) -> tuple[list[Book], Market]:
    names = [name if Path(name).exists() else registry.canonical(name) for name in names]
    engines = list(dict.fromkeys(name for name in names if _is_engine(name)))
    if engines and not asked.data:
        raise BadInput(f"{engines[0]} is an engine, and needs bars to run on. Pass --data FILE.")
    if not engines and (asked.strategy or asked.params):
        raise BadInput("--strategy and --param are for an engine, but both sides are tables. Leave them out.")
    found = {name: _table(Path(name), asked) for name in names if name not in engines}
    bars, market = _bars(asked, bool(engines), list(found.values())) if asked.data else (None, {})
    if engines and bars is not None:
        adapters = {name: _load(name) for name in engines}
        strategy = _strategy(asked, adapters.values())
        found |= {name: _run(name, adapter, bars, strategy, asked) for name, adapter in adapters.items()}
    return [_of_symbol(found[name], asked.options.symbol) for name in names], market


def _is_engine(name: str) -> bool:
    if Path(name).is_dir():
        raise BadInput(f"{name} is a folder. Give the file of its trades.")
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


def _table(path: Path, asked: Asked) -> Book:
    beside = [source for source in [path.parent / OPTIONS_FILE] if source.is_file()]
    options = options_for(path, beside, asked.options)
    return _where_they_fit(lambda own: read_book(path, own, asked.columns), options)


def _bars(asked: Asked, to_run: bool, tables: Sequence[Book]) -> tuple[Any, Market]:
    """What an engine runs on, and the bars by symbol."""
    data = asked.data
    assert data is not None
    series = _where_they_fit(partial(read_assets if asked.portfolio else read_all, data), asked.options)
    for note in dict.fromkeys(note for one in series for note in one.notes if not isinstance(note, Routine)):
        say(f"note: {note}")
    if asked.portfolio:
        if not len(portfolio := aligned({one.symbol: one.bars for one in series})):
            raise BadInput(f"The symbols of {data} share no times. Leave out those of other periods.")
        return portfolio, market_of(portfolio)
    if len(series) == 1:
        several = any(len(book.traded) > 1 for book in tables) and not asked.options.symbol
        return series[0].bars, {series[0].symbol if several else "": series[0].bars}
    if not to_run:
        return None, {one.symbol: one.bars for one in series}
    raise BadInput(f"{data} holds {len(series)} symbols. Choose one with --symbol, or pass --portfolio.")


def _of_symbol(book: Book, symbol: str | None) -> Book:
    if symbol is None or len(book.traded) <= 1:
        return book
    kept = [index for index, name in enumerate(book.symbols) if known_as(name, [symbol]) == symbol]
    if not kept:
        raise BadInput(
            f"{book.name} has no fills of {symbol}. Give --symbol one of {', '.join(book.traded[:30])}."
        )
    return book.take(np.isin(book.symbol, kept))


def _strategy(asked: Asked, engines: Collection[type[Adapter]]) -> Strategy:
    """Decorated functions are their own strategy, unless one is named."""
    own = [engine for engine in engines if issubclass(engine, Frames)]
    if asked.strategy or len(own) < len(engines):
        return Strategy.of(asked.strategy or "P01", **asked.params)
    for name in asked.params:
        if not any(engine.takes(name) for engine in own):
            raise BadInput(f"--param {name}: no function has an argument of that name. Check its spelling.")
    return Strategy("own", asked.params)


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


def _run(name: str, adapter: type[Adapter], bars: Bars, strategy: Strategy, asked: Asked) -> Book:
    symbols = bars.symbols
    strategy.check_bars(bars)
    if name in BUILTINS:
        strategy.program(bars.decimals)  # refuses a strategy that only its name stands for
    needed = capabilities.features(strategy, asked.execution, bool(symbols))
    if not issubclass(adapter, Frames) and (why := registry.capabilities_of(name, adapter).refusal(needed)):
        raise BadInput(why)
    with _running(name):
        engine = adapter(strategy.terms(Terms(asked.execution))).expecting(strategy, symbols)
        if isinstance(engine, Frames):
            return engine.book(engine.convert(bars), strategy, name, asked.columns)
        fills = as_fills(engine.backtest(engine.convert(bars), strategy), symbols)
    market = market_of(bars)
    for rule, wrong in faults(fills, market).items():
        if wrong.any():
            raise BadInput(f"{name}: fill {wrong.argmax()} breaks the rule that {rule}. Mend the adapter.")
    return from_ticks(name, fills, market)
