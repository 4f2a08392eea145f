"""What a figure of docs/performance.md is, and what it is given when it is taken."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, TypeVar

from finazsm import words

ROOT = Path(__file__).resolve().parents[1]
#: What was measured for one row of a table, as it is stored in JSON.
Row = dict[str, Any]
Size = TypeVar("Size")


class NotTaken(Exception):
    """Why there is no figure."""


@dataclass(frozen=True)
class Job:
    """The taking of one figure. It has a process of its own, and an empty working folder."""

    name: str
    commit: str
    results: Path  # holds figures/ and published/
    stocks: Path | None
    long: Path | None
    trial: bool  # at a toy size, only to see that it runs

    def size(self, real: Size, toy: Size) -> Size:
        return toy if self.trial else real

    @property
    def on_noise(self) -> str:
        return self.size("enforce", "warn")

    def refuse_paths(self, text: str, place: str) -> None:
        """What is kept must not name a folder of the machine that took it."""
        data = (path.parent for path in (self.stocks, self.long) if path)
        for folder in (Path.cwd(), Path.home(), ROOT, *data):
            if folder != folder.parent and f"{folder}/" in text:
                raise NotTaken(f"{place} names {folder}, so it is not kept.")


class Order(IntEnum):
    """When a figure is taken, so that a run that is cut short has those that matter most."""

    FIRST = 1
    SECOND = 2
    LAST = 3


@dataclass(frozen=True)
class Figure:
    name: str
    minutes: float  # roughly, on two slow cores
    take: Callable[[Job], list[Row]]
    needs: str = ""  # the data that it runs on: "stocks" or "long"
    order: Order = Order.FIRST


@dataclass(frozen=True)
class Section:
    """A part of the page: a table, and how its figures are taken."""

    title: str
    method: str  # Markdown, with no measured figure
    cells: Callable[[Row], dict[str, str]]  # by heading
    figures: Sequence[Figure]


def times(value: float, low: float | None = None, high: float | None = None) -> str:
    """A ratio, with its interval if it has one."""
    bounds = "" if low is None or high is None else f" ({words.interval(low, high)})"
    return f"{words.ratio(value, low, high)}×{bounds}"


def seconds(value: float) -> str:
    return words.nanoseconds(value * 1e9)


def load(loud: bool) -> str:
    return "Beside the neighbour" if loud else "Idle"
