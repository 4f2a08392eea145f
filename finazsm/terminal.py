"""Plain text for a terminal: tables, and a stream that keeps users' control characters out of it."""

import io
from collections.abc import Container, Iterable, Sequence
from typing import Any, TextIO

from finazsm.words import visible

NEVER_WRAPS = 1_000_000  # columns


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], texts: int | Container[int] = 1) -> str:
    """Columns of text are set to the left, and the others, of figures, to the right.

    `texts` is how many columns of text the table begins with, or else their indices.
    """
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(text: str) -> Text:
        return Text(visible(text.replace("\n", " ").replace("\t", " ")))

    left = range(texts) if isinstance(texts, int) else texts
    grid = Table(box=None, pad_edge=False)
    for index, heading in enumerate(headings):
        grid.add_column(cell(heading), justify="left" if index in left else "right")
    for row in rows:
        grid.add_row(*map(cell, row))
    drawn = io.StringIO()
    Console(file=drawn, width=NEVER_WRAPS, height=1, color_system=None, force_jupyter=False).print(grid)
    return "\n".join(line.rstrip() for line in drawn.getvalue().splitlines())


class EscapingStream:
    """A text stream that writes control characters as visible escapes."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(visible(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
