"""One backtest for its fills: a single sample, in a fresh process and checked like any other."""

import csv
import io
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from finazsm.campaign.compare import planned
from finazsm.engines import capabilities
from finazsm.engines.builtin import BUILTINS
from finazsm.engines.protocol import CacheMode
from finazsm.judge.samples import round_of
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars, load
from finazsm.measure.checker import Checker, expected_output
from finazsm.measure.machine_lock import machine
from finazsm.measure.round import Sampler
from finazsm.plan.market import Market
from finazsm.plan.work import Output
from finazsm.reading.dates import iso
from finazsm.report.spreadsheet import cell
from finazsm.trading.contract import FILL_COLUMNS


@dataclass(frozen=True)
class Backtest:
    csv: str | None  # None if there are no fills to show
    sound: bool
    remark: str


def usual_adapter(strategy: str, execution: str, portfolio: bool) -> str:
    needed = capabilities.features(
        Strategy.of(strategy), execution, portfolio, mode=CacheMode.COLD_PROCESS_FULL
    )
    return "FUSED" if BUILTINS["VTA_PIPELINE"].capabilities.refusal(needed) else "VTA_PIPELINE"


def backtest(market: Market, adapter: str, asked: dict[str, Any], **entry: Any) -> Backtest:
    """`entry` holds the strategy, the execution and `portfolio`, as a plan's entry would."""
    entry["cache_modes"] = [CacheMode.COLD_PROCESS_FULL]
    with (
        planned(market, asked, subjects=[adapter], reference=adapter, rounds=1, **entry) as (plan, data),
        machine(shared=True),
    ):
        (case,), bars = plan.cases, load(data)
        adapter = case.subject
        ((sample, taken),) = Sampler(plan, replace(case, timed=False), data).run(round_of(case, 0)[:1])
        if sample.error:
            return Backtest(None, False, f"{adapter} {sample.error}")
        fills, wanted = taken.output, expected_output(case.work, bars) if case.has_oracle else None
    if ((fills["bar"] < 0) | (fills["bar"] >= len(bars))).any():
        return Backtest(None, False, f"{adapter} returned a fill outside bars 0 to {len(bars) - 1}.")
    text, count = _csv(fills, bars), len(fills["bar"])
    if wanted is None:
        return Backtest(
            text, True, f"{count:,} fills. {case.work.name} has no oracle, so they are unchecked."
        )
    (checked,) = Checker(case, wanted, lambda: bars).check([("subject", taken)])
    if account := checked["divergence"]:
        return Backtest(text, False, f"{adapter} fails parity at {account}")
    rule = f" under {taken.reply.both_levels}, its rule for a bar that reaches both levels" * (
        ", " in checked["execution_contract"]
    )
    return Backtest(text, True, f"{count:,} fills, the same as the oracle's{rule}.")


def _csv(fills: Output, bars: Bars) -> str:
    def money(ticks: int) -> str:
        return f"{Decimal(ticks).scaleb(-bars.decimals):f}"

    text, symbols = io.StringIO(), bars.symbols
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["bar", "timestamp", *FILL_COLUMNS[1:], *["symbol"] * bool(symbols)])
    rows = zip(*(fills[name].tolist() for name in FILL_COLUMNS), strict=True)
    for place, (bar, side, quantity, price, fee) in enumerate(rows):
        symbol = [cell(symbols[fills["symbol"][place]])] if symbols else []
        writer.writerow([bar, iso(bars.timestamp[bar]), side, quantity, money(price), money(fee), *symbol])
    return text.getvalue()
