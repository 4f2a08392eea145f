"""`backtest`: one run for its fills, in a fresh process and checked like any sample."""

import csv
import io
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from finazsm.answer import Answer, Grid, Part
from finazsm.api import options
from finazsm.api.inputs import inputs, limits_of
from finazsm.campaign.compare import planned
from finazsm.engines.protocol import CacheMode
from finazsm.errors import BadInput
from finazsm.files import write_text
from finazsm.judge.samples import round_of
from finazsm.market.bars import Bars, load
from finazsm.measure.checker import Checker, expected_output
from finazsm.measure.machine_lock import machine
from finazsm.measure.round import Sampler
from finazsm.plan.model import Case
from finazsm.plan.work import OnStrategy, Output
from finazsm.reading.dates import iso
from finazsm.report.spreadsheet import cell
from finazsm.trading import ledger
from finazsm.trading.contract import FILL_COLUMNS

SHOWN_FILLS = 10


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BacktestResult(Answer):
    """Money is in the data's currency. Where the engine failed, `remark` says how, and there are no fills."""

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
        universe, portfolio = given.universe(data, asked)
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
            ((sample, result),) = Sampler(plan, case, file).run(round_of(case, 0)[:1])
        fills, parity, remark = result.output, False, sample.error
        if not remark and ((fills["bar"] < 0) | (fills["bar"] >= len(bars))).any():
            remark = f"returned a fill outside bars 0 to {len(bars) - 1}."
        if remark:
            remark = given.without_paths(f"{case.subject} {remark}")
            return BacktestResult(
                parts=[], notes=[*given.notes, remark], exit_status=1, remark=remark, parity=False
            )
        count, checked = f"{len(fills['bar']):,} fills", None
        remark = f"{count}. {case.work.name} has no oracle, so they are unchecked."
        if case.has_oracle:
            (checked,) = Checker(case, expected_output(case.work, bars), lambda: bars).check(
                [("subject", result)]
            )
            parity, rule = not checked["divergence"], checked["execution_contract"].partition(", ")[2]
            under = rule and f" under {rule}, its rule for a bar that reaches both levels"
            remark = f"{count}, the same as the oracle's{under}."
            if not parity:
                remark = given.without_paths(f"{case.subject} fails parity at {checked['divergence']}")
    rows = _rows(fills, bars)
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    if asked.out:
        write_text(asked.out, text.getvalue())
    profit = ledger.summarise(fills, bars.last_close)[2] / 10**bars.decimals
    more = f" The first {SHOWN_FILLS} fills:" * (len(rows) > SHOWN_FILLS + 1)
    parts: list[Part] = [
        f"Net profit: {profit:,.{bars.decimals}f}.{more}",
        Grid(rows[0], rows[1 : SHOWN_FILLS + 1], 0),
    ]
    return BacktestResult(
        parts=parts,
        notes=[*given.notes, remark],
        exit_status=int(checked is not None and not parity),
        remark=remark,
        parity=parity if checked else None,
        fills=_frame(fills, bars),
        profit=profit,
        equity=_equity(fills, bars, case),
        csv=text.getvalue(),
    )


def _times(stamps: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(stamps.astype("datetime64[ns]"), tz="UTC", name="timestamp")


def _frame(fills: Output, bars: Bars) -> pd.DataFrame:
    frame = pd.DataFrame({name: fills[name] for name in FILL_COLUMNS})
    frame[["price", "fee"]] = frame[["price", "fee"]] / 10**bars.decimals
    frame.insert(1, "timestamp", _times(bars.times[fills["bar"]]))
    return frame.assign(symbol=np.array(bars.symbols)[fills["symbol"]]) if bars.symbols else frame


def _equity(fills: Output, bars: Bars, case: Case) -> pd.Series:
    def by_bar(amounts: np.ndarray, own: Any = slice(None)) -> np.ndarray:
        return np.bincount(fills["bar"][own], amounts[own], len(bars)).cumsum()

    units = fills["side"] * fills["quantity"].astype(float)
    ticks = -by_bar(units * fills["price"] + fills["fee"])
    for place, asset in enumerate(bars.assets):
        marks = asset.close[np.maximum(asset.timestamp.searchsorted(bars.times, "right") - 1, 0)]
        ticks = ticks + by_bar(units, fills["symbol"] == place if bars.symbols else slice(None)) * marks
    file = case.work.strategy.definition if isinstance(case.work, OnStrategy) else None
    return pd.Series(
        float((file and file.cash) or 0) + ticks / 10**bars.decimals, _times(bars.times), name="equity"
    )


def _rows(fills: Output, bars: Bars) -> list[list[str]]:
    """The headings, and each fill with exact decimals."""

    def money(ticks: int) -> str:
        return f"{Decimal(ticks).scaleb(-bars.decimals):f}"

    rows = [["bar", "timestamp", *FILL_COLUMNS[1:], *["symbol"] * bool(bars.symbols)]]
    for at, (bar, side, quantity, price, fee) in enumerate(
        zip(*(fills[n].tolist() for n in FILL_COLUMNS), strict=True)
    ):
        symbol = [cell(bars.symbols[fills["symbol"][at]])] if bars.symbols else []
        rows.append(
            [f"{bar}", iso(bars.times[bar]), f"{side}", f"{quantity}", money(price), money(fee), *symbol]
        )
    return rows
