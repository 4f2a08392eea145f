"""Small tables and sentences, on a terminal or in a pipe."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from finazsm.report.document import Block

WIDTH = 100


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], texts: int = 1) -> str:
    """The first `texts` columns are set to the left, and the figures after them to the right."""
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    return "\n".join(
        "  ".join(
            (cell.ljust if place < texts else cell.rjust)(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in (headings, *rows)
    )


def paragraphs(texts: Iterable[str]) -> str:
    return "\n".join(
        textwrap.fill(text, WIDTH, break_long_words=False, break_on_hyphens=False) for text in texts
    )


def blocks(answer: Sequence["Block"]) -> str:
    """A report's headline. Its verdict goes last, where the eye lands."""
    from finazsm.report.document import Table, Text

    def shown(block: "Block") -> str:
        if isinstance(block, Table):
            return f"\n{table(block.headings, [row.cells for row in block.rows], len(block.headings))}\n"
        return paragraphs([block.text] if isinstance(block, Text) else [])

    return "\n".join(map(shown, (*answer[1:], *answer[:1])))
