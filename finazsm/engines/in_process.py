"""`finazsm.run`: one backtest in the caller's process, on arrays that nobody has checked yet."""

import math
from collections.abc import Collection
from contextlib import suppress
from fractions import Fraction
from numbers import Rational, Real
from typing import Any

import numpy as np

from finazsm.engines import capabilities, registry
from finazsm.engines.builtin import BUILTINS
from finazsm.engines.description import Kind
from finazsm.engines.function_adapter import Workload
from finazsm.engines.programs.connection import ending_programs
from finazsm.engines.protocol import WrongShape, as_fills, whole_numbers
from finazsm.errors import BadInput
from finazsm.language.definition import parse
from finazsm.language.model import Strategy
from finazsm.language.tree import exact
from finazsm.market.bars import COLUMNS, Bars, aligned, forward_filled, together
from finazsm.trading.contract import FILL_COLUMNS, Execution, Terms
from finazsm.trading.ledger import MOST

MOST_DECIMALS = 18


@ending_programs()
def run(adapter: str, workload: Workload) -> dict[str, np.ndarray]:
    """The fills, as five int64 arrays. A portfolio's also have `symbol`, which is text."""
    if not isinstance(workload, Workload):
        raise BadInput(
            f"finazsm.run takes a finazsm.Workload, not a {type(workload).__name__}. "
            "For a DataFrame or a file of bars, call finazsm.backtest."
        )
    name = registry.canonical(adapter)
    if name in BUILTINS and Kind.BACKTEST not in BUILTINS[name].kinds:
        raise BadInput(f"{name} runs no backtests. `finazsm adapters` lists those that do.")
    strategy = _strategy(workload)
    data = _data(workload, strategy)
    if name in BUILTINS:
        _ = strategy.defined  # a name of the user's own is refused
    strategy.check_bars(data)
    found, terms = registry.load(name), _terms(workload, strategy, data)
    symbols = data.symbols
    needed = capabilities.features(strategy, terms.execution, bool(symbols), own_dates=not data.shares_dates)
    if reason := registry.capabilities_of(name, found).refusal(needed):
        raise BadInput(reason)
    engine = found(terms).expecting(strategy, symbols)
    nothing: dict[str, Any] = dict.fromkeys((*FILL_COLUMNS, "symbol"), ())
    fills = as_fills(engine.backtest(engine.convert(data), strategy) if len(data) else nothing, symbols)
    named = {"symbol": np.array(symbols)[fills["symbol"]]} if symbols else {}
    return {column: fills[column] for column in FILL_COLUMNS} | named


def unpacked(workload: Workload, asker: str) -> tuple[Bars, Strategy, Terms]:
    """As an adapter is given them. One that the harness did not make is checked."""
    if not isinstance(workload, Workload):
        raise BadInput(
            f"{asker} takes a finazsm.Workload, not a {type(workload).__name__}. "
            "In an Adapter, pass finazsm.Workload.of(bars, strategy, self.terms)."
        )
    if workload._origin:
        return workload._origin
    strategy = _strategy(workload)
    strategy.check_bars(data := _data(workload, strategy))
    return data, strategy, _terms(workload, strategy, data)


def _strategy(workload: Workload) -> Strategy:
    if workload.source is None:
        return Strategy.of(str(workload.strategy), **workload.params)
    return Strategy(workload.strategy, {}, parse(workload.source, workload.strategy)).tuned(workload.params)


def _number(name: str, value: Any) -> int | Fraction:
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not (isinstance(value, Rational) or math.isfinite(value))
    ):
        raise BadInput(f"The workload's {name} is {value!r}. Give a number.")
    number = Fraction(value) if isinstance(value, Rational) else exact(float(value))
    return number if number % 1 else int(number)


def _whole(name: str, value: Any, least: int, most: int) -> int:
    if not isinstance(number := _number(name, value), int) or not least <= number <= most:
        raise BadInput(f"The workload's {name} is {value!r}. Give a whole number from {least} to {most:,}.")
    return number


def _terms(workload: Workload, strategy: Strategy, data: Bars) -> Terms:
    if workload.execution not in tuple(Execution):
        raise BadInput(f"Unknown execution {workload.execution!r}. Use {' or '.join(Execution)}.")
    quantity, fee_bps = _whole("quantity", workload.quantity, 1, MOST), _number("fee_bps", workload.fee_bps)
    terms = strategy.terms(Terms(Execution(workload.execution), quantity, fee_bps))
    prices = [column for bars in data.assets for column in (bars.open, bars.close)]
    highest = max(max(int(column.max(initial=1)), -int(column.min(initial=1))) for column in prices)
    if terms.quantity > (most := MOST // (2 * highest * max(math.ceil(abs(Fraction(terms.fee_bps))), 1))):
        raise BadInput(
            f"{terms.quantity:,} units at {highest:,} ticks, with their fee, are more money than 64 bits "
            f"can count. Use a quantity of at most {most:,}, or fewer decimals."
        )
    return terms


def _bars(given: Any, decimals: int, whose: str, named: Collection[str]) -> Bars:
    columns: dict[str, Any] = {}
    for name in COLUMNS:
        try:
            column = np.asarray(getattr(given, name))
            if name == "volume":
                columns[name] = column.astype(np.float64, copy=False)
            else:
                columns[name] = (
                    column.astype(np.int64) if column.dtype.kind == "M" else whole_numbers(column, name)
                )
        except (AttributeError, TypeError, ValueError, WrongShape):
            wanted = {"volume": "numbers", "timestamp": "whole nanoseconds"}.get(name)
            wanted = wanted or "whole ticks, with no NaN: round(price * 10**decimals)"
            raise BadInput(f"{whose} {name} cannot be used. Give an array of {wanted}.") from None
    others = (
        {
            name: _other(one, name, whose)
            for name, one in getattr(given, "columns", {}).items()
            if name in named
        }
        if named
        else {}
    )
    shapes = {name: column.shape for name, column in (columns | others).items()}
    if len(set(shapes.values())) > 1 or columns["close"].ndim != 1:
        raise BadInput(f"{whose} columns have the shapes {shapes}. Give each one value for every bar.")
    others = {name: forward_filled(column) for name, column in others.items()}
    return Bars(**columns, decimals=decimals, columns=others)


def _other(given: Any, name: str, whose: str) -> np.ndarray:
    with suppress(TypeError, ValueError):
        if not np.isinf(column := np.asarray(given, np.float64)).any():
            return column
    raise BadInput(
        f"{whose} column {name!r} cannot be used. Give an array of finite numbers, or NaN for none."
    )


def _data(workload: Workload, strategy: Strategy) -> Bars:
    decimals, file = _whole("decimals", workload.decimals, 0, MOST_DECIMALS), strategy.definition
    named = file.columns if file else ()
    if not workload.assets:
        return _bars(workload, decimals, "The workload's", named)
    assets = {symbol: _bars(own, decimals, f"{symbol}'s", named) for symbol, own in workload.assets.items()}
    if not (bars := together(assets)).shares_dates:
        for symbol, own in assets.items():
            if (np.diff(own.timestamp) <= 0).any():
                raise BadInput(f"{symbol}'s timestamps do not rise. Sort its bars, and keep each time once.")
    return bars if file and file.dates == "own" else aligned(assets)
