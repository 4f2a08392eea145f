"""What a report is made of. Every string is plain text: only the templates know of markup."""

from dataclasses import dataclass, field

from finazsm.report.items import Item


@dataclass(frozen=True)
class Text:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Verbatim:
    text: str


@dataclass(frozen=True)
class Row:
    """`cells` span the row, and each of `lines` fills the columns that remain."""

    cells: list[str]
    lines: list[list[str]] = field(default_factory=lambda: [[]])
    item: Item | None = None


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[Row]
    caption: str = ""
    names_cases: bool = False  # where a row cannot be opened, it ends with its case's id


@dataclass(frozen=True)
class Figure:
    path: str
    caption: str
    png: bytes


@dataclass(frozen=True)
class Answer:
    question: str
    sentences: list[str]
    caveat: str = ""
    anchor: str = ""  # of the section that says more


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list["Block"]
    anchor: str = ""
    item: Item | None = None


Block = Text | Verbatim | Table | Figure | Answer | Section
