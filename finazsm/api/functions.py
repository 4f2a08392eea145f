"""The functions that `finazsm` exports. Each checks its keywords and calls what its command calls."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from finazsm.api import options
from finazsm.errors import BadInput, suggestion, verbose

if TYPE_CHECKING:
    from finazsm.api.backtest import BacktestResult
    from finazsm.api.compare import Comparison
    from finazsm.api.diff import Difference
    from finazsm.api.lookahead import LookAheadResult
    from finazsm.api.race import RaceResult
    from finazsm.api.regress import RegressionResult

Function = TypeVar("Function", bound=Callable[..., Any])
Options = TypeVar("Options")
PROGRESS_HELP = "Show notes and a progress bar on standard error, as the command does."


@contextmanager
def _called_with(kind: type[Options], keywords: dict[str, Any]) -> Iterator[Options]:
    """Yields the checked options. Messages that name a flag come out naming its keyword."""
    known = [one.name for one in fields(kind)]  # type: ignore[arg-type]
    progress = keywords.pop("progress", False)
    try:
        for name in keywords.keys() - set(known):
            raise BadInput(f"There is no keyword {name!r}. {suggestion(name, known) or 'help() lists them.'}")
        try:
            checked = TypeAdapter(kind).validate_python(keywords)
        except ValidationError as error:
            first = error.errors()[0]
            raise BadInput(f"{first['loc'][0]} is {first['input']!r}. {first['msg']}.") from None
        with verbose(bool(progress)):
            yield checked
    except BadInput as error:
        flags = "|".join(name.replace("_", "-") for name in (*known, "data", "base"))
        text = re.sub(rf"(?<![\w-])--({flags})(?![\w-])", lambda m: f"`{m[1].replace('-', '_')}`", str(error))
        raise BadInput(text) from None
    except OSError as error:
        raise BadInput(f"{error.filename or 'The system'}: {error.strerror or error}.") from error


def _takes(kind: type) -> Callable[[Function], Function]:
    """List the options in a function's signature and its help, in place of **keywords."""

    def described(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [one for one in signature.parameters.values() if one.kind is not one.VAR_KEYWORD]
        more = {
            one.name: (one.default, one.metadata["help"])
            for one in reversed(fields(kind))
            if "help" in one.metadata
        }
        more |= {"progress": (False, PROGRESS_HELP)}
        own += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=more[name][0]) for name in more
        ]
        function.__signature__ = signature.replace(parameters=own)  # type: ignore[attr-defined]
        lines = (f"  {name}: {text}" for name, (_, text) in more.items())
        function.__doc__ = "\n".join(
            [inspect.getdoc(function) or "", "", "Keywords, as the command's flags:", *lines]
        )
        function.__module__ = "finazsm"
        return function

    return described


@_takes(options.Backtest)
def backtest(strategy: Any, data: Any, engine: Any = "fused", **keywords: Any) -> "BacktestResult":
    """Run one backtest in a fresh process, and check its fills against the oracle's.

    `strategy` is a built-in one's name, a path, or the text of a strategy file. `data` is a path, a DataFrame
    of pandas or Polars, or a dict of those by symbol. The result has `fills`, `profit` and `equity`.
    """
    from finazsm.api.backtest import answer

    with _called_with(options.Backtest, keywords) as asked:
        return answer(strategy, data, asked.adapter or engine, asked)


@_takes(options.Diff)
def diff(a: Any, b: Any, data: Any = None, **keywords: Any) -> "Difference":
    """Explain why two backtests disagree: `same`, and the `causes` that add up to b's profit less a's.

    Each is a file of trades, a DataFrame of them, an engine's result, or something to run on `data`: a
    function of a DataFrame of prices, "file.py:function" or an engine's name. Add _a or _b to any keyword
    for reading, to give it for one side.
    """
    from finazsm.api.diff import answer

    with _called_with(options.Diff, keywords) as asked:
        return answer(a, b, data, asked)


@_takes(options.Compare)
def compare(a: Any, b: Any, data: Any = None, **keywords: Any) -> "Comparison":
    """Measure engine `a` against engine `b`. The ratio, `paired`, is a's time over b's.

    Each is an engine's name, "file.py:function", or a function of a DataFrame of prices. Without `data`, the
    bars are synthetic. The ratio is None, with a `reason`, unless both did the same work.
    """
    from finazsm.api.compare import answer

    with _called_with(options.Compare, keywords) as asked:
        return answer(a, b, data, asked)


@_takes(options.Race)
def race(strategy: Any = None, data: Any = None, **keywords: Any) -> "RaceResult":
    """Run one strategy on every installed engine: the same fills or not, the profit, and the time.

    It is kept in results/bench under the current folder, so the same call resumes it or returns its results.
    """
    from finazsm.api.race import answer

    with _called_with(options.Race, keywords) as asked:
        return answer(strategy, data, asked)


@_takes(options.Regress)
def regress(adapter: Any, base: str, data: Any = None, **keywords: Any) -> "RegressionResult":
    """Measure a repository's working tree against its git revision `base`.

    `adapter` is "file.py:function" or "program:COMMAND". The `outcome` is pass, slower, different or
    inconclusive.
    """
    from finazsm.api.regress import answer

    with _called_with(options.Regress, keywords) as asked:
        return answer(adapter, base, data, asked)


@_takes(options.Untimed)
def lookahead(side: Any, data: Any, **keywords: Any) -> "LookAheadResult":
    """Find a fill that depends on later bars, by running `side` again with those cut or replaced.

    `side` is a function of a DataFrame of prices, "file.py:function" or an engine's name. The `outcome` is
    clean or looks_ahead, and `first` is the first fill that changed.
    """
    from finazsm.api.lookahead import answer

    with _called_with(options.Untimed, keywords) as asked:
        return answer(side, data, asked)
