"""What a report is made of. Every string is plain text: only the templates know of markup."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from finazsm.report.measured import Measured


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["verdict", "plain", "note", "warning"] = "plain"


@dataclass(frozen=True)
class Verbatim:
    text: str


@dataclass(frozen=True)
class Row:
    """`cells` span the row, and each of `lines` fills the columns that remain."""

    cells: list[str]
    lines: list[list[str]] = field(default_factory=lambda: [[]])
    item: Measured | None = None
    #: An engine's row is only its name, over those of its forms. A part's is the heading of all that follow.
    kind: Literal["plain", "engine", "form", "part"] = "plain"


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[Row]
    caption: str = ""
    names_cases: bool = False  # where a row cannot be opened, it ends with its case's id
    small: bool = False  # it wraps to fit a phone; any other scrolls
    figures: bool = False  # its columns hold figures, and scroll past the first


@dataclass(frozen=True)
class Figure:
    path: str
    caption: str
    png: bytes


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list["Block"]
    anchor: str = ""
    item: Measured | None = None
    folded: bool = False


@dataclass(frozen=True)
class Filters:
    """The place of the page's filters."""


Block = Text | Verbatim | Table | Figure | Section | Filters


def figures_in(blocks: list[Block]) -> Iterator[Figure]:
    for block in blocks:
        if isinstance(block, Section):
            yield from figures_in(block.blocks)
        elif isinstance(block, Figure):
            yield block


def small_table(headings: list[str], rows: list[list[str]], caption: str = "") -> Table:
    return Table(headings, list(map(Row, rows)), caption, small=True)
