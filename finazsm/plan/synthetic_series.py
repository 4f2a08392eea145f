"""The kinds of synthetic series that a plan can ask for, their symbols, and which suits a strategy."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from finazsm.errors import BadInput
from finazsm.language.model import Strategy
from finazsm.language.tree import walk
from finazsm.market import synthetic
from finazsm.market.bars import Bars
from finazsm.market.resample import TIMEFRAMES
from finazsm.plan.schedule import ORDER_SEED


@dataclass(frozen=True)
class Kind:
    prefix: str  # of its symbols
    words: str = ""  # that follow "synthetic prices"
    timeframe: str = "1m"
    in_sessions: bool = False  # then a portfolio's assets may be listed late, leave early or miss bars
    usual_length: int = 100_000  # what "all" means when it is the only size asked for

    def most_bars(self, timeframe: str | None = None) -> int:
        most = synthetic.most_session_bars if self.in_sessions else synthetic.most_bars
        return most(TIMEFRAMES[timeframe or self.timeframe])


KINDS = {
    "walk": Kind("SYNTH"),
    "gapped": Kind("GAPPED", "with gaps"),
    "sessions": Kind("SESSIONS", "in sessions", in_sessions=True),
    "daily": Kind("DAILY", "by the day", "1d", in_sessions=True, usual_length=5_000),
}
_BY_PREFIX = {kind.prefix: kind for kind in KINDS.values()}
_SYMBOL = re.compile(rf"({'|'.join(_BY_PREFIX)})(\d+)(?:_(\w+))?")


@dataclass(frozen=True)
class SyntheticSeries:
    kind: Kind
    number: int
    timeframe: str | None = None  # where it is not the kind's own

    @classmethod
    def named(cls, symbol: str) -> "SyntheticSeries | None":
        match = _SYMBOL.fullmatch(symbol)
        return cls(_BY_PREFIX[match[1]], int(match[2]), match[3]) if match else None

    @property
    def symbol(self) -> str:
        return f"{self.kind.prefix}{self.number:02}{f'_{self.timeframe}' if self.timeframe else ''}"

    @property
    def step_ns(self) -> int:
        return TIMEFRAMES[self.timeframe or self.kind.timeframe]

    def head(self, count: int, with_gaps: bool = True) -> Bars:
        """Its first bars. `with_gaps`, walk number i misses i steps for every 100 bars."""
        seed = ORDER_SEED + self.number
        if self.kind is KINDS["walk"]:
            return synthetic.synthetic(count, seed, self.step_ns, idle=self.number * with_gaps)
        return (synthetic.sessions if self.kind.in_sessions else synthetic.gapped)(count, seed, self.step_ns)


def portfolio(symbols: Sequence[str], count: int, own_dates: bool) -> Bars:
    assets = {}
    for symbol in symbols:
        if not (one := SyntheticSeries.named(symbol)):
            raise BadInput(f"{symbol} is no synthetic series that this finazsm knows. Upgrade finazsm.")
        assets[symbol] = (
            synthetic.listed(one.number, count, ORDER_SEED, one.step_ns)
            if own_dates
            else one.head(count, with_gaps=False)
        )
    return Bars.portfolio(assets)


def suited_kind(strategy: Strategy) -> str | None:
    """For a strategy that reads the calendar, the kind of bars on which it has something to do."""
    spans = set()
    for node in walk(strategy.definition.roots, inside=True) if strategy.definition else ():
        if node.op == "calendar":
            spans.add(node.value.field)
        elif node.op in ("first_of", "last_of", "on"):
            spans.add((node.value.where if node.op == "on" else node.value).name)
    if any(span in ("hour", "minute") or isinstance(span, int) for span in spans):
        return "sessions"
    return "daily" if spans else None
