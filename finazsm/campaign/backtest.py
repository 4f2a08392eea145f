"""One backtest for its fills: a single sample, in a fresh process and checked like any other."""

import tempfile
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from finazsm.adapters.protocol import CacheMode
from finazsm.campaign.compare import planned
from finazsm.judge.parity import divergence
from finazsm.market.bars import Bars, load
from finazsm.measure.expected import expected_output
from finazsm.measure.outputs import Output
from finazsm.measure.pair import Sampler
from finazsm.plan.market import Market
from finazsm.reading.dates import iso
from finazsm.trading.contract import FILL_COLUMNS


@dataclass(frozen=True)
class Backtest:
    csv: str | None  # None if there are no fills to show
    sound: bool
    remark: str


def backtest(
    market: Market, adapter: str, strategy: dict[str, Any], execution: str, asked: dict[str, Any]
) -> Backtest:
    entry = {
        "strategies": [strategy],
        "executions": [execution],
        "cache_modes": [CacheMode.COLD_PROCESS_FULL],
    }
    with (
        planned(market, asked, subjects=[adapter], reference=adapter, rounds=1, **entry) as (plan, data),
        tempfile.TemporaryDirectory(prefix="finazsm-") as scratch,
    ):
        (case,), bars = plan.cases, load(data)
        row, fills = Sampler(plan, case, data).run(adapter, Path(scratch, "sample"))
    if row["error"]:
        return Backtest(None, False, f"{adapter} {row['error']}.")
    if ((fills["bar"] < 0) | (fills["bar"] >= len(bars))).any():
        return Backtest(None, False, f"{adapter} returned a fill outside bars 0 to {len(bars) - 1}.")
    csv, count = _csv(fills, bars), len(fills["bar"])
    if not case.has_oracle:
        return Backtest(csv, True, f"{count:,} fills. {case.strategy} has no oracle, so they are unchecked.")
    if account := divergence(case, fills, expected_output(plan, case, bars), lambda: bars, "the oracle"):
        return Backtest(csv, False, f"{adapter} fails parity at {account}")
    return Backtest(csv, True, f"{count:,} fills, the same as the oracle's.")


def _csv(fills: Output, bars: Bars) -> str:
    def money(ticks: int) -> str:
        return f"{Decimal(ticks).scaleb(-bars.decimals):f}"

    rows = zip(*(fills[name].tolist() for name in FILL_COLUMNS), strict=True)
    return "bar,timestamp,side,quantity,price,fee\n" + "".join(
        f"{bar},{iso(bars.timestamp[bar])},{side},{quantity},{money(price)},{money(fee)}\n"
        for bar, side, quantity, price, fee in rows
    )
