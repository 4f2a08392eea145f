"""A case's workload in words. Different workloads get different words, so a report can group by them."""

from finazsm.engines.protocol import CacheMode
from finazsm.plan.model import Setup
from finazsm.plan.scenarios import SCENARIOS
from finazsm.plan.synthetic_series import SyntheticSeries
from finazsm.plan.work import Backtest, Search
from finazsm.trading.contract import Execution
from finazsm.words import count

Facets = dict[str, str]
MODES: dict[str, str] = {
    CacheMode.WARM_DATA: "",
    CacheMode.COLD_PROCESS_FULL: "a first call with its reading and compiling, without start-up",
    CacheMode.WARM_FEATURES: "with the indicators ready",
    CacheMode.INTENT_REPLAY: "with the decisions ready",
    CacheMode.OPT_FULL: "a first search with its reading and compiling, without start-up",
    CacheMode.APPEND_CONTINUE: "continuing an earlier run",
}


def data_words(symbol: str, synthetic: bool) -> str:
    if not synthetic:
        return symbol
    if not (series := SyntheticSeries.named(symbol)):
        return f"{symbol.lower().replace('_', ' ')} (synthetic)"
    name = f"series {series.number + 1}" if series.number else "prices"
    return " ".join(filter(None, ("synthetic", series.timeframe, name, series.kind.words)))


def earlier_bars(case: Setup) -> int:
    """Those of its bars that are run before the clock starts."""
    return case.work.split if isinstance(case.work, Backtest) else 0


def facets(case: Setup, synthetic: bool, start: int = 0) -> Facets:
    work, first = case.work, start + earlier_bars(case)
    return {
        "work": work.title,
        "search": f"over {count(len(work.candidates), 'setting')}" if isinstance(work, Search) else "",
        "bars": count(case.bars - earlier_bars(case), "bar"),
        "data": data_words(case.dataset, synthetic),
        "start": f"after the first {first:,}" if first else "",
        "timeframe": f"at {case.timeframe}" if case.timeframe else "",
        "mode": MODES[case.cache_mode],
        "arm": SCENARIOS[case.scenario].arms.get(case.arm or "", ""),
        "execution": "" if work.terms.execution == Execution.NEXT_OPEN else "filling at the signal's close",
        "cores": f"on {case.cores} cores" if case.cores > 1 else "",
        "allocator": "" if case.allocator == "default" else f"with the {case.allocator} allocator",
    }


def about(found: Facets, *without: str) -> str:
    """Like "EMA crossover on 1,000 bars of KO, with the indicators ready"."""
    left = {name: text for name, text in found.items() if text and name not in without}

    def joined(word: str, *names: str) -> str:
        return word.join(left.pop(name) for name in names if name in left)

    head = " on ".join(filter(None, (joined(" ", "work", "search"), joined(" of ", "bars", "data"))))
    return ", ".join(filter(None, (head, *left.values())))
