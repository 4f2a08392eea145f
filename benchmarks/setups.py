"""What our set-up of Nautilus costs or saves it: an EMA crossover in two forms, in one process."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median
from unittest.mock import patch

from figure import Figure, Job, Order, Row, Section, times

from finazsm.engines import registry
from finazsm.language.definition import parse
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars
from finazsm.market.synthetic import synthetic
from finazsm.trading.contract import Execution, Terms

NEVER = '[rules]\nlong = "ema(close, 12) > 9 * ema(close, 26)"'


def run_s(adapter: str, bars: Bars, strategy: Strategy | None = None, execution: str = "next_open") -> float:
    strategy = strategy or Strategy.of("ema-cross")
    engine = registry.load(adapter)(Terms(Execution(execution))).expecting(strategy)
    data, began = engine.convert(bars), time.process_time()
    engine.backtest(data, strategy)
    return time.process_time() - began


def idle_s(adapter: str, bars: Bars, quotes: bool) -> float:
    """Without its quotes no order could fill, so this strategy sends none."""
    from finazsm.engines.peers.nautilus.venue import Setup  # it imports Nautilus

    setup = Setup.of(Execution.NEXT_OPEN, (), 1)._replace(quotes=quotes)
    with patch.object(Setup, "of", lambda *_: setup):
        return run_s(adapter, bars, Strategy("never", {}, parse(NEVER)))


def quotes(adapter: str, bars: Bars) -> float:
    return (idle_s(adapter, bars, True) - idle_s(adapter, bars, False)) / run_s(adapter, bars)


def same_close(adapter: str, bars: Bars) -> float:
    return run_s(adapter, bars, execution="same_close") / run_s(adapter, bars)


def unpatched(adapter: str, bars: Bars) -> float:
    return run_s(f"{adapter}_STOCK", bars) / run_s(adapter, bars)


FORMS: list[tuple[str, str, Callable[[str, Bars], float]]] = [
    ("NT_ONLINE", "A run without our patch", unpatched),
    ("NT_ONLINE", "A run under `same_close`", same_close),
    ("NT_ONLINE", "The added quotes alone", quotes),
    ("NT_RUST", "A run under `same_close`", same_close),
    ("NT_RUST", "The added quotes alone", quotes),
]


def take(job: Job) -> list[Row]:
    bars, found = synthetic(job.size(10_000, 300)), []
    for adapter, form, measure in FORMS:
        once = partial(measure, adapter, bars)
        once()  # to warm up
        ratios = [once() for _ in range(job.size(6, 1))]
        found.append({"engine": registry.title(adapter), "form": form, "ratios": ratios})
    return found


def cells(row: Row) -> dict[str, str]:
    ratio = times(median(row["ratios"]), min(row["ratios"]), max(row["ratios"]))
    return {"Engine": row["engine"], "Form": row["form"], "Against our run under `next_open`": ratio}


SECTION = Section(
    "Nautilus's set-up",
    """
    Our adapter [patches Nautilus, and adds a quote for each bar](engines/nautilus.md#settings). Here an EMA
    crossover on 10,000 bars runs in two forms, which alternate in one process for six rounds. Their fills
    can differ, so these are no refereed ratios.
    """,
    cells,
    [Figure("nautilus", 1.5, take, order=Order.SECOND)],
)
