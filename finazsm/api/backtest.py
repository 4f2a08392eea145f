"""`backtest`: one run for its fills, in a fresh process and checked like any sample."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, cast

import numpy as np
import pandas as pd

from finazsm.answer import Answer, Grid, Part
from finazsm.api import options
from finazsm.api.inputs import inputs, limits_of
from finazsm.campaign.compare import planned
from finazsm.engines.protocol import CacheMode
from finazsm.engines.reference_engines import Oracle
from finazsm.errors import BadInput
from finazsm.files import write_text
from finazsm.judge.samples import round_of
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars, load
from finazsm.measure.checker import Checker, expected_output
from finazsm.measure.machine_lock import machine
from finazsm.measure.round import Sampler
from finazsm.oracle import broker
from finazsm.plan.work import Backtest, Output
from finazsm.reading.dates import iso
from finazsm.report.performance import equity_curve
from finazsm.report.spreadsheet import cell
from finazsm.runtime.arrays import Library
from finazsm.runtime.market_arrays import MarketArrays
from finazsm.trading import ledger
from finazsm.trading.contract import FILL_COLUMNS, BothLevels
from finazsm.trading.lots import exactly, scaled
from finazsm.words import count

SHOWN_FILLS = 10
NEVER_DEFINED = (
    "note: The strategy decides nothing, because at no close are all of its values defined. "
    "Give it more bars, or shorter periods."
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BacktestResult(Answer):
    """Money is in the data's currency, and sizes in units.

    Where the engine failed, `remark` says how, and there are no fills.
    """

    remark: str
    parity: bool | None  # whether the fills are the oracle's; None for a strategy that has no oracle
    fills: pd.DataFrame | None = None
    profit: float | None = None  # net of fees, with an open position at the last close
    equity: pd.Series | None = (
        None  # at each close: the strategy's cash, if it has any, plus the profit so far
    )
    csv: str = ""  # the fills, with exact decimals

    def to_dict(self) -> dict[str, Any]:
        fills = [] if self.fills is None else self.fills.to_dict("records")
        rows = [row | {"timestamp": iso(row["timestamp"].value)} for row in fills]
        return {"remark": self.remark, "parity": self.parity, "profit": self.profit, "fills": rows}

    def __str__(self) -> str:
        return self.csv.rstrip("\n")


def answer(strategy: Any, data: Any, engine: Any, asked: options.Backtest) -> BacktestResult:
    with inputs() as given:
        if data is None:
            raise BadInput("A backtest needs bars. Pass --data.")
        universe, portfolio = given.universe(data, asked, strategy)
        if asked.out and asked.out.exists() and asked.out.samefile(universe.data or ""):
            raise BadInput(f"--out {asked.out} would overwrite the data. Choose another name.")
        adapter = given.engine(engine)
        entry = {"strategies": [given.tuned(strategy, asked)], "executions": [asked.execution], "rounds": 1}
        entry |= {"subjects": [adapter], "reference": adapter, "cache_modes": [CacheMode.COLD_PROCESS_FULL]}
        with (
            planned(universe, limits_of(asked), portfolio=portfolio, **entry) as (plan, file),
            machine(shared=True),
        ):
            case, bars = replace(plan.cases[0], timed=False), load(file)
            work = cast(Backtest, case.work)
            ((sample, result),) = Sampler(plan, case, file).run(round_of(case, 0)[:1])
        fills, parity, remark = result.output, False, sample.error
        if not remark and ((fills["bar"] < 0) | (fills["bar"] >= len(bars))).any():
            remark = f"returned a fill outside bars 0 to {len(bars) - 1}."
        if remark:
            remark = given.without_paths(f"{case.subject} {remark}")
            return BacktestResult(
                parts=[], notes=[*given.notes, remark], exit_status=1, remark=remark, parity=False
            )
        made, checked, met = count(len(fills["bar"]), "fill"), None, list[str]()
        remark = f"{made}. {case.work.name} has no oracle, so they are unchecked."
        if case.has_oracle:
            run = Oracle(work.terms).run(bars, work.strategy)
            (checked,) = Checker(case, expected_output(work, bars, run), lambda: bars).check(
                [("subject", result)]
            )
            met += _notes(run, work.strategy)
            met += [NEVER_DEFINED] * (not len(fills["bar"]) and _never_defined(work.strategy, bars))
            parity, rule = not checked["divergence"], checked["execution_contract"].partition(", ")[2]
            under = rule and f" under {rule}, its rule for a bar that reaches both levels"
            remark = f"{made}, the same as the oracle's{under}."
            if not parity:
                remark = given.without_paths(f"{case.subject} fails parity at {checked['divergence']}")
    lot = work.strategy.lot
    rows = _rows(fills, bars, lot)
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    if asked.out:
        write_text(asked.out, text.getvalue())
    profit = float(Fraction(ledger.summarise(fills, bars.last_close)[2] * lot, 10**bars.decimals))
    more = f" The first {SHOWN_FILLS} fills:" * (len(rows) > SHOWN_FILLS + 1)
    parts: list[Part] = [
        f"Net profit: {profit:,.{bars.decimals}f}.{more}",
        Grid(rows[0], rows[1 : SHOWN_FILLS + 1], 0),
    ]
    return BacktestResult(
        parts=parts,
        notes=[*given.notes, *met, remark],
        exit_status=int(checked is not None and not parity),
        remark=remark,
        parity=parity if checked else None,
        fills=_frame(fills, bars, lot),
        profit=profit,
        equity=pd.Series(equity_curve(fills, bars, work.strategy), _times(bars.times), name="equity"),
        csv=text.getvalue(),
    )


def _notes(run: broker.Backtest, strategy: Strategy) -> Iterator[str]:
    """What the oracle met that the fills do not show."""
    if run.rounded_to_nothing:
        yield (
            f"note: {count(run.rounded_to_nothing, 'order')} came to less than one lot of "
            f"{exactly(1, 0, strategy.lot)}, and so to nothing. Give [size] a smaller `lot`, as in "
            f"lot = {exactly(1, 0, Fraction(strategy.lot) / 10_000)}, or more cash."
        )
    if run.both_entries_bars:
        first = strategy.defined.both_levels is BothLevels.STOP_FIRST
        yield (
            f"note: {count(run.both_entries_bars, 'bar')} reached both the long and the short entry. A bar "
            f"does not say which came first, so {'the long was' if first else 'the high was'} taken to."
        )


def _never_defined(strategy: Strategy, bars: Bars) -> bool:
    market, program = MarketArrays(bars, Library()), strategy.program(bars.decimals)
    starts = market.starts(program, market.indicators(program))
    return all(start >= len(asset) for start, asset in zip(starts, bars.assets, strict=True))


def _times(stamps: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(stamps.astype("datetime64[ns]"), tz="UTC", name="timestamp")


def _frame(fills: Output, bars: Bars, lot: Fraction | int) -> pd.DataFrame:
    frame = pd.DataFrame({name: fills[name] for name in FILL_COLUMNS})
    frame["price"], frame["fee"] = (
        scaled(fills["price"], bars.decimals),
        scaled(fills["fee"], bars.decimals, lot),
    )
    frame["quantity"] = scaled(fills["quantity"], 0, lot) if lot % 1 else fills["quantity"] * int(lot)
    frame.insert(1, "timestamp", _times(bars.times[fills["bar"]]))
    return frame.assign(symbol=np.array(bars.symbols)[fills["symbol"]]) if bars.symbols else frame


def _rows(fills: Output, bars: Bars, lot: Fraction | int) -> list[list[str]]:
    """The headings, and each fill with exact decimals."""
    rows = [["bar", "timestamp", *FILL_COLUMNS[1:], *["symbol"] * bool(bars.symbols)]]
    for at, (bar, side, quantity, price, fee) in enumerate(
        zip(*(fills[n].tolist() for n in FILL_COLUMNS), strict=True)
    ):
        symbol = [cell(bars.symbols[fills["symbol"][at]])] if bars.symbols else []
        amounts = exactly(quantity, 0, lot), exactly(price, bars.decimals), exactly(fee, bars.decimals, lot)
        rows.append([f"{bar}", iso(bars.times[bar]), f"{side}", *amounts, *symbol])
    return rows
