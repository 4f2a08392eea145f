"""A command's answer, which prints as text, shows as HTML in a notebook, and turns into JSON."""

import html
import json
import textwrap
from collections.abc import Container, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from finazsm.terminal import table
from finazsm.words import visible

WIDTH = 100


class Preformatted(str):
    """Lines whose layout matters."""


@dataclass(frozen=True)
class Grid:
    """A table of text."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    texts: int | Container[int] = 1  # how many columns of text come first, or else their indices


#: Any other string is prose, with one paragraph to a line.
Part = str | Preformatted | Grid


def as_text(parts: Sequence[Part]) -> str:
    def shown(part: Part) -> str:
        if isinstance(part, Grid):
            return table(part.headings, part.rows, part.texts)
        if isinstance(part, Preformatted):
            return part
        wrapper = textwrap.TextWrapper(WIDTH, break_long_words=False, break_on_hyphens=False)
        return "\n".join(map(wrapper.fill, visible(part).splitlines()))

    return visible("\n\n".join(map(shown, filter(None, parts))))


def as_html(parts: Sequence[Part]) -> str:
    def tag(name: str, text: str, attributes: str = "") -> str:
        return f"<{name}{attributes}>{html.escape(visible(text))}</{name}>"

    def row(name: str, cells: Sequence[str], texts: int | Container[int]) -> str:
        left = range(texts) if isinstance(texts, int) else texts
        sides = (f' style="text-align: {"left" if at in left else "right"}"' for at in range(len(cells)))
        return f"<tr>{''.join(tag(name, cell, side) for cell, side in zip(cells, sides, strict=True))}</tr>"

    def shown(part: Part) -> str:
        if isinstance(part, Grid):
            body = "".join(row("td", cells, part.texts) for cells in part.rows)
            return (
                f"<table><thead>{row('th', part.headings, part.texts)}</thead><tbody>{body}</tbody></table>"
            )
        return (
            tag("pre", part)
            if isinstance(part, Preformatted)
            else "".join(tag("p", p) for p in part.splitlines())
        )

    # The classes keep a notebook from reading $...$ as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(shown, filter(None, parts)))}</div>'


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Answer:
    """The fields that a subclass adds are those of its command's JSON."""

    parts: Sequence[Part]  # what the command prints
    notes: Sequence[str] = ()  # what it says on standard error
    exit_status: int = 0

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with --json."""
        common = {one.name for one in fields(Answer)}
        own = {one.name: getattr(self, one.name) for one in fields(self) if one.name not in common}
        return json.loads(json.dumps(own, default=asdict))

    def __str__(self) -> str:
        return as_text(self.parts)

    def __repr__(self) -> str:
        return as_text([*self.notes, *self.parts])

    def _repr_html_(self) -> str:
        return as_html([*self.notes, *self.parts])
