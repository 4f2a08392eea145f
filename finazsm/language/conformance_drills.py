"""The drills of catalog/drills.toml: each is a few made-up bars that test one rule for orders.

The volume carries each bar's signal, so that any engine that reads a strategy file can run them.
"""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from finazsm.home import DRILLS
from finazsm.language.definition import parse
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars
from finazsm.market.synthetic import MINUTE_NS, START_NS

DECIMALS = 2
VOLUMES = {"short": 1e6, "": 2e6, "exit": 3e6, "long": 4e6, "both": 5e6}
LONGS = '[rules]\nlong = "volume > 3.5e6"\nexit_long = "2.5e6 < volume < 3.5e6"\n'
SHORTS = 'short = "volume < 1.5e6"\nexit_short = "2.5e6 < volume < 3.5e6"\n'
EITHER = SHORTS.replace("1.5e6", "1.5e6 or volume > 4.5e6")  # with entries, both sides may hold at once
BACK_TO_FLAT = ("100/100/100/100 exit", "100/100/100/100")


@dataclass(frozen=True)
class Drill:
    name: str
    question: str
    bars: Sequence[str]
    answers: Mapping[str, str]  # each known rule in words, by the fills that it makes; the contract's first
    strategy: Strategy
    whole: bool = False  # whether the first fill is part of the answer
    heading: str = ""  # of this drill and those after it

    @property
    def contract(self) -> str:
        """What the trading rules ask for."""
        return next(iter(self.answers.values()))


def as_bars(rows: Sequence[str]) -> Bars:
    parts = [row.partition(" ") for row in rows]
    prices = np.array([part[0].split("/") for part in parts], np.int64).T * 10**DECIMALS
    volume = np.array([VOLUMES[part[2]] for part in parts])
    return Bars(
        START_NS + MINUTE_NS * np.arange(len(rows)),
        prices[0],
        prices[1],
        prices[2],
        prices[3],
        volume,
        DECIMALS,
    )


@cache
def drills() -> list[Drill]:
    file = tomllib.loads(DRILLS.read_text("utf-8"))
    strategies = {}
    for name, text in file["strategies"].items():
        rules = LONGS + (EITHER if "[entries]" in text else SHORTS * ("cash_share" not in text))
        strategies[name] = Strategy(
            f"drill-{name}", {}, parse(f'name = "Drills of the {name}"\n{rules}{text}\n')
        )
    return [Drill(**row | {"strategy": strategies[row.get("strategy", "bracket")]}) for row in file["drills"]]


@cache
def joined() -> dict[str, tuple[Bars, Strategy]]:
    """By symbol, all of one strategy's drills as one series, each begun flat."""
    series = {}
    for strategy in {drill.strategy.id: drill.strategy for drill in drills()}.values():
        rows = [
            row for drill in drills() if drill.strategy is strategy for row in (*drill.bars, *BACK_TO_FLAT)
        ]
        series[strategy.id.upper().replace("-", "_")] = as_bars(rows), strategy
    return series
