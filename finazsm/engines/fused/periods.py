"""Writes the functions that cut each asset's bars into periods, and make one bar of each period."""

from collections.abc import Iterator
from contextlib import contextmanager

from finazsm.engines.fused.layout import ASSET, PERIODS
from finazsm.engines.fused.llvm_code import FLOAT, INT, Array, Code, Record, Value
from finazsm.engines.fused.numbering import Numbering, index_from, number_of


@contextmanager
def _each_asset(job: Record) -> Iterator[tuple[Value, Record]]:
    with job.assets.code.each(0, job.assets) as place:
        yield place, Record(job.headers + 8 * len(ASSET) * place, ASSET)


def ends(code: Code) -> None:
    """List the index after each of an asset's periods, the unfinished last included.

    The stamps from each of `starts` to the next share that item of `keys`. The last start is past them all.
    """
    job = Record(code.arguments[0], PERIODS)
    starts, keys, bounds, out = (Array(each, INT) for each in (job.starts, job.keys, job.bounds, job.ends))
    written = code.variable(0)
    with _each_asset(job) as (place, asset):
        index, stretch, key = (code.variable(0) for _ in range(3))
        numbering, stop = Numbering.of(asset), asset.stop
        with code.repeat(lambda: index() < stop):
            number = number_of(numbering, index())
            with code.repeat(lambda: starts[stretch() + 1] <= number):
                stretch.add(1)
            written.add((index().equals(0) | keys[stretch()].differs(key())).whole())
            key.set(keys[stretch()])
            stretch.add(1)
            index.set(index_from(numbering, starts[stretch()], index(), stop))
            out[written() - 1] = index()
        bounds[place + 1] = written()


def condense(code: Code, how: str) -> None:
    """One item for each period: of a column, or the number of its first or last bar."""
    job, kind = Record(code.arguments[0], PERIODS), FLOAT if how == "sum" else INT
    bounds, out = Array(job.bounds, INT), Array(job.out, kind)
    with _each_asset(job) as (place, asset):
        column, start = Array(Array(job.columns, INT)[place], kind), code.variable(0)
        with code.each(bounds[place], bounds[place + 1]) as period:
            end = Array(job.ends, INT)[period]
            index = end - 1 if how.startswith("last") else start()
            found = code.variable(number_of(asset, index) if how.endswith("number") else column[index])
            if join := {"max": Value.max, "min": Value.min, "sum": Value.__add__}.get(how):
                with code.each(start() + 1, end) as i:
                    found.set(join(found(), column[i]))
            out[period] = found()
            start.set(end)
