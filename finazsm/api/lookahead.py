"""`lookahead`: whether a backtest's fills depend on bars that came after them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from finazsm.answer import Answer, Part, Preformatted
from finazsm.api import options
from finazsm.api.engine_sides import Setting
from finazsm.api.inputs import inputs
from finazsm.api.sides import Side, rerunnable
from finazsm.causality.fills import Fill, fills_of
from finazsm.causality.futures import Future
from finazsm.causality.search import MOST_RUNS, Changed, Search
from finazsm.errors import BadInput
from finazsm.explain.wording import bars_around, iso, moment, number
from finazsm.market.bars import Bars
from finazsm.progress import bar
from finazsm.words import count

AT_THE_CLOSE = (
    "It fills at the very close that gives the signal. That is no look-ahead, but a live order would have "
    "to be placed before that close is known."
)
OWN_COLUMNS = (
    "Each value of your own columns is taken to be known at its bar's close. To test the code that computed "
    "them, give it as a function."
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class LookAheadResult(Answer):
    outcome: str  # clean or looks_ahead
    first: dict[str, Any] | None  # the first fill that changed, and the bars that it must have read
    fills: int
    runs: int
    fills_at_signal_close: bool
    settles_after_bars: int | None  # None if its trades never stop depending on where the data starts


def answer(side: Any, data: Any, asked: options.Untimed) -> LookAheadResult:
    with inputs() as given:
        if data is None:
            raise BadInput("It needs the bars to run on. Pass --data FILE.")
        tested = Side.of(side)
        name, (run, bars) = tested.name, rerunnable(tested, Setting.of(given, data, asked))
        with bar("Runs", MOST_RUNS) as advance:

            def fills_on(changed: Bars) -> list[Fill]:
                try:
                    return fills_of(run(changed), changed)
                finally:
                    advance()

            search = Search(name, fills_on, bars)
            found = search.first_changed()
            at_close, settles = not found and search.fills_at_the_deciding_close(), search.settles_after()
    tried = f"in {count(search.tries, 'run')} with later bars cut or replaced"
    failed = f" It raised in {count(len(search.failures), 'other run')}." * bool(search.failures)
    clean = f"clean: No earlier fill of {name} changed {tried}."
    parts: list[Part] = [
        f"{name} makes {count(len(search.fills), 'fill')} on {count(len(bars), 'bar')}.",
        *(_evidence(found, bars) if found else []),
        AT_THE_CLOSE * at_close,
        OWN_COLUMNS * bool(bars.columns and not found),
        _settling(settles),
        f"looks_ahead: {name} {_reads(found, bars)}" if found else clean + failed,
    ]
    return LookAheadResult(
        parts=parts,
        exit_status=int(bool(found)),
        outcome="looks_ahead" if found else "clean",
        first=_first(found, bars) if found else None,
        fills=len(search.fills),
        runs=search.runs,
        fills_at_signal_close=at_close,
        settles_after_bars=settles,
    )


def _when(row: int, bars: Bars) -> str:
    return moment(int(bars.times[row]))


def _does(fill: Fill | None, bars: Bars) -> str:
    if fill is None:
        return "makes no such fill"
    what = f" {bars.symbols[fill.asset]}" if bars.symbols else ""
    did = f"{'buys' if fill.side > 0 else 'sells'} {number(fill.quantity)}{what} at {number(fill.price)}"
    return f"{did} on {_when(fill.bar, bars)}"


def _evidence(found: Changed, bars: Bars) -> list[Part]:
    change, asset = found.change, bars.assets[found.fill.asset]
    since = (
        f"after the open of {_when(change.bar, bars)}"
        if change.keeps_open
        else f"from {_when(change.bar, bars)} on"
    )
    row = min(int(np.searchsorted(asset.timestamp, bars.times[change.bar])), len(asset) - 1)
    return [
        f"On your bars it {_does(found.before, bars)}.\n"
        f"With the prices {since} {change.future}, it {_does(found.after, bars)}.",
        Preformatted("\n".join(bars_around(asset, row))),
    ]


def _reads(found: Changed, bars: Bars) -> str:
    change, fill = found.change, found.fill
    read = "that bar's high, low, close or volume, or a later bar"
    if change.bar > fill.bar:
        later = count(change.bar - fill.bar, "bar")
        exists = ", if only to see that it exists" * (change.future is Future.ENDS)
        read = f"the bar of {_when(change.bar, bars)}, {later} later, or one after it{exists}"
    return f"uses prices before they are known. The fill on {_when(fill.bar, bars)} must have read {read}."


def _settling(bars: int | None) -> str:
    if bars is None:
        return "Its trades depend on where the data starts: from a later start they never became the same."
    if not bars:
        return "From later starts, its trades were the same at once."
    return f"From later starts, its trades were the same, sizes aside, after at most {count(bars, 'bar')}."


def _first(found: Changed, bars: Bars) -> dict[str, Any]:
    def time(row: int) -> str:
        return f"{iso(int(bars.times[row]))}+00:00"

    def fill(one: Fill | None) -> dict[str, Any] | None:
        return {"side": one.side, "quantity": one.quantity, "price": one.price} if one else None

    return {
        "time": time(found.fill.bar),
        "bar": found.fill.bar,
        "symbol": bars.symbols[found.fill.asset] if bars.symbols else None,
        "before": fill(found.before),
        "after": fill(found.after),
        "read_from": time(found.change.bar),
        "bars_ahead": found.change.bar - found.fill.bar,
    }
