"""A side of `diff` or `lookahead` that is an engine. It is run untimed, in this process."""

import os
import sys
import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from finazsm.api import options
from finazsm.api.inputs import Inputs, params_of
from finazsm.engines import capabilities, registry
from finazsm.engines.builtin import BUILTINS
from finazsm.engines.description import Kind
from finazsm.engines.frames import Frames
from finazsm.engines.own_strategy import own_strategies
from finazsm.engines.protocol import Adapter, WrongShape, as_fills
from finazsm.errors import BadInput, is_verbose, out_of_memory
from finazsm.explain.book import Book, faults, from_ticks, market_of
from finazsm.explain.sources.options import TableOptions
from finazsm.home import PACKAGE
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars
from finazsm.reading.options import ReadOptions
from finazsm.trading.contract import Execution, Terms


@dataclass(frozen=True)
class Setting:
    """What both sides share."""

    data: Path | None
    reading: ReadOptions
    strategy: str | None
    params: dict[str, Any]
    execution: Execution
    portfolio: bool
    notes: list[str] = field(default_factory=list)  # of reading the data

    @classmethod
    def of(cls, given: Inputs, data: Any, asked: options.Untimed) -> "Setting":
        strategy = None if asked.strategy is None else given.strategy(asked.strategy)
        run = params_of(asked.param), asked.execution, given.is_portfolio(data, asked)
        return cls(given.data(data), asked.reading, strategy, *run)


def strategy_for(setting: Setting, engines: Collection[type[Adapter]]) -> Strategy:
    """Decorated functions are their own strategy, unless one is named or they need one."""
    functions = [engine.asks for engine in engines if issubclass(engine, Frames)]
    if not setting.strategy and len(functions) == len(engines) and own_strategies(functions, setting.params):
        return Strategy("own", setting.params)
    return Strategy.of(setting.strategy or "P01", **setting.params)


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


@contextmanager
def _running(name: str) -> Iterator[None]:
    """An engine's error is reported from its own first frame. Under a command it prints to stderr."""
    try:
        with _printing_to_stderr() if is_verbose() else nullcontext():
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


def load(name: str) -> type[Adapter]:
    if name in BUILTINS and Kind.BACKTEST not in BUILTINS[name].kinds:
        raise BadInput(f"{name} runs no backtests. `finazsm adapters` lists those that do.")
    with _running(name):
        adapter = registry.load(name)
        adapter.check()
    return adapter


def run(
    name: str, adapter: type[Adapter], strategy: Strategy, setting: Setting, table: TableOptions, bars: Bars
) -> Book:
    symbols = bars.symbols
    strategy.check_bars(bars)
    if name in BUILTINS:
        strategy.program(bars.decimals)  # refuses a strategy that only its name stands for
    needed = capabilities.features(
        strategy, setting.execution, bool(symbols), own_dates=not bars.shares_dates
    )
    if not issubclass(adapter, Frames) and (why := registry.capabilities_of(name, adapter).refusal(needed)):
        raise BadInput(why)
    with _running(name):
        engine = adapter(strategy.terms(Terms(setting.execution))).expecting(strategy, symbols)
        engine.timezone = setting.reading.timezone
        if isinstance(engine, Frames):
            return engine.book(engine.convert(bars), strategy, name, table)
        fills = as_fills(engine.backtest(engine.convert(bars), strategy), symbols)
    market = market_of(bars)
    for rule, wrong in faults(fills, market).items():
        if wrong.any():
            raise BadInput(f"{name}: fill {wrong.argmax()} breaks the rule that {rule}. Mend the adapter.")
    book = from_ticks(name, fills, market, strategy.lot)
    point_value = np.nan_to_num(table.multiplier_of(book.symbols), nan=1)[book.symbol]
    return replace(book, units=book.units * point_value, fee=book.fee * point_value)
