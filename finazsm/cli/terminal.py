"""Sentences and a report's headline, on a terminal or in a pipe."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from finazsm.terminal import table

if TYPE_CHECKING:
    from finazsm.report.document import Block

WIDTH = 100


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
