"""A call's data, strategy and engines as the files that a fresh process can open."""

import hashlib
import inspect
import io
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from finazsm.api.options import Limited, Run, Workload
from finazsm.engines.programs.connection import ending_programs
from finazsm.errors import BadInput
from finazsm.files import atomic, temporary_folder
from finazsm.home import PYTHON_OBJECT_FILE
from finazsm.language.model import Strategy
from finazsm.measure.software import is_installed
from finazsm.plan.settings import requested
from finazsm.plan.universe import Universe, columns_of

FRAME_NAME = "DataFrame"
LOADER = '''"""The Python object {name}, which finazsm was given. Its pickle has the digest {digest}."""

import pathlib, pickle, sys
import finazsm

sys.path += {paths!r}
_given = pickle.loads(pathlib.Path(__file__).with_suffix(".pickle").read_bytes())
globals()[{name!r}] = _given if isinstance(_given, type) else finazsm.engine(_given)
'''


def params_of(given: Mapping[str, Any] | list[str] | None) -> dict[str, Any]:
    """From a dict, or from flags like fast=10."""
    if isinstance(given, Mapping):
        return {name: value.item() if hasattr(value, "item") else value for name, value in given.items()}
    params: dict[str, Any] = {}
    for setting in given or []:
        key, equals, text = setting.partition("=")
        if not (key and equals):
            raise BadInput(f"--param {setting}: write it like --param fast=10.")
        params[key] = text
        with suppress(ValueError):
            params[key] = json.loads(text)
    return params


def limits_of(asked: Limited) -> dict[str, Any]:
    return requested(
        getattr(asked, "on_noise", None), None if asked.time_limit is None else str(asked.time_limit)
    )


def _parquet(frame: Any, symbol: str | None = None) -> bytes:
    """A DataFrame of pandas or Polars, or an Arrow table, for the reader of files."""
    import pandas as pd
    import pyarrow as pa

    if not isinstance(frame, pd.DataFrame):
        if isinstance(frame, pd.Series) or not hasattr(frame, "__arrow_c_stream__"):
            raise BadInput(
                f"The data is a {type(frame).__name__}. Give a path, a DataFrame with open, high, low and "
                "close, or a dict of DataFrames by symbol."
            )
        frame = pa.table(frame).to_pandas()
    if frame.columns.nlevels == 2:  # as yfinance gives it: a level of prices, and one of symbols
        level = int("close" in map(str.lower, frame.columns.unique(0).astype(str)))
        symbols = [name for name in frame.columns.unique(level) if name != ""]
        own = {name: frame.xs(name, axis=1, level=level).dropna(how="all") for name in symbols}
        if len(symbols) < len(
            frame.columns.unique(level)
        ):  # a column that was added, as in frame["signal"] =
            shared = frame.xs("", axis=1, level=level)
            own = {
                name: one.join(shared.drop(columns=one.columns, errors="ignore")) for name, one in own.items()
            }
        frame = pd.concat(one.assign(symbol=str(name)) for name, one in own.items())
    if symbol is not None:
        frame = frame.drop(columns=[c for c in frame if str(c).lower() in ("symbol", "ticker")]).assign(
            symbol=symbol
        )
    if isinstance(frame.index, pd.PeriodIndex):
        frame = frame.to_timestamp()
    numbered = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index)
    try:
        frame.rename(columns=str).to_parquet(written := io.BytesIO(), index=not numbered)
    except (pa.ArrowException, ValueError) as error:
        raise BadInput(
            f"The DataFrame cannot be read: {error}. Keep only its times and its columns of numbers."
        ) from None
    return written.getvalue()


def _pickled(engine: Any) -> bytes:
    """With the code of its own module, which a fresh process may have no way to import."""
    import cloudpickle

    module = inspect.getmodule(engine)
    with ExitStack() as stack:
        if module and not is_installed(getattr(module, "__file__", None) or ""):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return cloudpickle.dumps(engine)
        except Exception as error:
            raise BadInput(
                f"{getattr(engine, '__name__', engine)} cannot be sent to a fresh process: {error}. Make "
                "what it needs inside it, or put it in a file and name it as file.py:function."
            ) from None


class Inputs:
    """Writes what was given in memory to a folder, under names that follow from the contents."""

    def __init__(self, folder: Callable[[], Path]) -> None:
        self.folder = folder
        self.written: list[Path] = []
        self._universe = Universe()

    @property
    def notes(self) -> list[str]:
        """On reading the data and, once the work is planned, on the bars that a portfolio leaves out."""
        notes = [note for one in self._universe.series.values() for note in one.notes]
        for part in self._universe.slices.values():
            if lost := sum(part.left_out.values()):
                sharing = f"The {len(part.assets)} assets run on the timestamps that they share"
                notes.append(f"{sharing}; {lost:,} other bars are left out.")
        return [f"note: {self.without_paths(note)}" for note in dict.fromkeys(notes)]

    def _write(self, files: Mapping[str, bytes]) -> Path:
        digest = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in files.values()))
        self.written.append(folder := self.folder() / digest.hexdigest()[:16])
        for name, content in files.items():
            if not (folder / name).exists():
                with atomic(folder / name) as aside:
                    aside.write_bytes(content)
        return folder

    def without_paths(self, text: str) -> str:
        """A message about those files, as one about what the caller gave."""
        for folder in self.written:
            text = text.replace(f"{folder}/{PYTHON_OBJECT_FILE}:", "").replace(f"{folder}/", "")
        return text.replace(f"{FRAME_NAME}.parquet", f"The {FRAME_NAME}")

    def data(self, given: Any) -> Path | None:
        if given is None or isinstance(given, str | os.PathLike):
            return None if given is None else Path(given)
        if not isinstance(given, Mapping):
            return self._write({f"{FRAME_NAME}.parquet": _parquet(given)}) / f"{FRAME_NAME}.parquet"
        if not given:
            raise BadInput("The data is an empty dict. Give a DataFrame for each symbol.")
        from finazsm.plan.universe import slug

        frames = enumerate(given.items())
        files = {
            f"data/{slug(str(name))}_{at}.parquet": _parquet(frame, str(name)) for at, (name, frame) in frames
        }
        return self._write(files) / "data"

    def strategy(self, given: Any) -> str:
        if not isinstance(given, str | os.PathLike):
            raise BadInput(f"The strategy is a {type(given).__name__}. Give a name, a path or a file's text.")
        if isinstance(given, str) and (
            "\n" in given or ("=" in given and not given.lower().endswith(".toml"))
        ):
            return str(self._write({"strategy.toml": given.encode(errors="replace")}) / "strategy.toml")
        return str(given)

    def engine(self, given: Any) -> str:
        if isinstance(given, str | os.PathLike):
            return str(given)
        if not callable(given):
            raise BadInput(
                f'A {type(given).__name__} cannot be run. Give an engine\'s name, "file.py:function", or a '
                "function that takes a DataFrame of prices."
            )
        name, pickled = getattr(given, "__name__", ""), _pickled(given)
        name, paths = (
            name if name.isidentifier() else "function",
            [str(Path(one).absolute()) for one in sys.path],
        )
        loader = LOADER.format(name=name, digest=hashlib.sha256(pickled).hexdigest(), paths=paths)
        file = Path(PYTHON_OBJECT_FILE)
        folder = self._write({file.with_suffix(".pickle").name: pickled, file.name: loader.encode()})
        return f"{folder / file}:{name}"

    @staticmethod
    def is_portfolio(given: Any, asked: Run) -> bool:
        """A dict of several DataFrames is one without being called so."""
        return asked.portfolio or (isinstance(given, Mapping) and len(given) > 1 and not asked.symbol)

    def universe(self, given: Any, asked: Run, strategy: Any = None) -> tuple[Universe, bool]:
        """The bars, with the columns that the strategy or --strategy names; and if they are a portfolio."""
        portfolio = self.is_portfolio(given, asked)
        if (path := self.data(given)) is None:
            return Universe(), portfolio
        from finazsm.reading.read import read_all, read_series

        named = getattr(asked, "strategy", None) if strategy is None else strategy
        columns = columns_of(None if named is None else Strategy.of(self.strategy(named)))
        read = path, asked.reading, columns
        series = read_all(*read) if portfolio else [read_series(*read)]
        self._universe = Universe(str(path), series, asked.reading, columns)
        return self._universe, portfolio

    def tuned(self, strategy: Any, asked: Run) -> dict[str, Any]:
        """As in a plan's `strategies`. With no id, planning chooses the usual one."""
        return {
            "id": "" if strategy is None else self.strategy(strategy),
            "params": params_of(asked.param),
        }

    def entry(self, asked: Workload, portfolio: bool) -> dict[str, Any]:
        """The options as the fields of a plan's entry."""
        work: dict[str, Any] = {"scenario": "B01", "indicators": [asked.indicator]}
        if not asked.indicator:
            work = {"strategies": [self.tuned(asked.strategy, asked)], "executions": [asked.execution]}
            work |= {} if asked.candidates is None else {"scenario": "B06", "candidates": [asked.candidates]}
        work |= {"portfolio": portfolio, "bars": ["all" if asked.bars is None else asked.bars]}
        return work | {
            "cache_modes": [asked.cache_mode],
            "allocator": asked.allocator,
            "method": asked.method.lower(),
        }


@contextmanager
def inputs(kept_in: Path | None = None) -> Iterator[Inputs]:
    """Its files last for the block, unless they are to be `kept_in` a folder. So do programs it starts."""
    with ExitStack() as stack, ending_programs():
        given = Inputs(lambda: kept_in or stack.enter_context(temporary_folder()))
        try:
            yield given
        except BadInput as error:
            raise BadInput(given.without_paths(str(error))) from None
