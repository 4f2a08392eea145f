"""The table of engines' rules, for a terminal and as Markdown.

In a clone, `python -m finazsm.engines.rule_page` rewrites the one in docs/engines/conformance.md.
"""

import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from finazsm.engines.description import Default
from finazsm.engines.rule_table import Cell, Column, RuleTable, Source, of_installed
from finazsm.language.conformance_drills import Drill, drills

PAGE = Path("docs/engines/conformance.md")
START = "<!-- The rest is written by `python -m finazsm.engines.rule_page`. -->\n\n"
MARKS = {Source.MEASURED: "M", Source.STATED: "s", Source.RAISED: "!"}
DEFAULT = "D"
KEY = {
    "M": "measured: the engine did this, as finazsm's adapter sets it up",
    "s": "stated, not measured: the adapter cannot run this drill",
    DEFAULT: "the engine's default, which the adapter changes",
    "!": "the drill raised this error",
}
NOTES = "Defaults that the adapters change"
COLUMN_WIDTH, NARROWEST_RULE, WIDEST = 4, 24, 120


def _mark(cell: Cell, rule: str) -> str:
    return MARKS[cell.source] if rule == cell.rule else DEFAULT if rule == cell.default else ""


def _lines(table: RuleTable, drill: Drill) -> Iterator[tuple[str, list[str]]]:
    """Each rule that some engine follows, with every column's mark. That of the trading rules is first."""
    cells = [column.rules[drill.name] for column in table.columns]
    followed = [rule for cell in cells for rule in (cell.rule, cell.default) if rule]
    for rule in dict.fromkeys((*drill.answers.values(), *followed)):
        if rule == drill.contract or rule in followed:
            yield rule, [_mark(cell, rule) for cell in cells]


def _key(table: RuleTable) -> list[tuple[str, str]]:
    used = {mark for drill in drills() for _, marks in _lines(table, drill) for mark in marks}
    return [(mark, meaning) for mark, meaning in KEY.items() if mark in used]


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _title(column: Column) -> str:
    return f"{column.engine} {column.version}" if column.version else column.engine


def _note(default: Default) -> str:
    about = f"{_capital('; '.join(default.drills))}: " * bool(default.drills)
    rule = default.rule[:1].lower() + default.rule[1:] if about else default.rule
    return f"{about}{rule}. {default.change}"


def _absences(table: RuleTable) -> list[str]:
    return [f"Left out: {one.reason}" for one in table.absent]


def as_text(table: RuleTable, width: int) -> str:
    marks_width = COLUMN_WIDTH * len(table.columns)
    rule_width = max(min(width, WIDEST) - marks_width, NARROWEST_RULE)

    def wrapped(
        text: str, first: str = "", rest: str = "", most: int = rule_width + marks_width
    ) -> list[str]:
        return textwrap.wrap(text, most, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)

    def row(label: list[str], marks: list[str]) -> list[str]:
        cells = "".join(f" {mark or '.':^{COLUMN_WIDTH - 1}}" for mark in marks)
        return [f"{label[0]:{rule_width}}{cells}".rstrip(), *label[1:]]

    lines = [line for one in table.columns for line in wrapped(_title(one), f"{one.initials:5}", " " * 5)]
    lines.append("")
    for mark, meaning in (("=", "finazsm's trading rule"), *_key(table)):
        lines += wrapped(meaning, f"{mark:5}", " " * 5)
    for drill in drills():
        if drill.heading:
            heading = wrapped(drill.heading.upper(), most=rule_width)
            lines += ["", *row(heading, [one.initials for one in table.columns])]
        lines += wrapped(f"{_capital(drill.name)}. {drill.question}.")
        for rule, marks in _lines(table, drill):
            lines += row(
                wrapped(rule, "  = " if rule == drill.contract else "  - ", "    ", rule_width), marks
            )
    changed = [column for column in table.columns if column.defaults]
    lines += ["", NOTES.upper()] * bool(changed)
    for column in changed:
        lines += wrapped(column.engine)
        lines += [line for one in column.defaults for line in wrapped(_note(one), "  - ", "    ")]
    lines += [""] * bool(table.absent)
    lines += [line for absence in _absences(table) for line in wrapped(absence, rest="  ")]
    return "\n".join(lines)


def _escaped(text: str) -> str:
    """An adapter's name or error may hold anything."""
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.split()))


def as_markdown(table: RuleTable) -> str:
    def row(*cells: str) -> str:
        return f"| {' | '.join(cells)} |"

    initials = [column.initials for column in table.columns]
    lines = ["; ".join(f"**{one.initials}** {_escaped(_title(one))}" for one in table.columns) + ".", ""]
    lines += [
        "- A rule in bold is finazsm's.",
        *(f"- **{mark}** is {text}." for mark, text in _key(table)),
        "",
    ]
    for place, drill in enumerate(drills()):
        if not place:
            lines += [row(drill.heading, "Rule", *initials), f"|---|---|{':-:|' * len(initials)}"]
        elif drill.heading:
            lines.append(row(*(f"**{one}**" for one in (drill.heading, "Rule", *initials))))
        case = f"*{_capital(drill.name)}.* {drill.question}"
        for rule, marks in _lines(table, drill):
            is_first = rule == drill.contract
            lines.append(row(case, f"**{rule}**", *marks) if is_first else row("", _escaped(rule), *marks))
    changed = [column for column in table.columns if column.defaults]
    lines += ["", f"## {NOTES}"] * bool(changed)
    for column in changed:
        lines += ["", f"### {_escaped(column.engine)}", "", *(f"- {_note(one)}" for one in column.defaults)]
    for absence in _absences(table):
        lines += ["", _escaped(absence)]
    return "\n".join(lines)


def rewrite_page() -> None:
    if not PAGE.is_file():
        sys.exit(f"{PAGE} is not here. Run this at the top of finazsm's clone.")
    table = of_installed()
    if table.absent or not table.complete:
        sys.exit(
            f"{PAGE} is unchanged, since it needs every engine. `finazsm conform --all` says what is wrong."
        )
    introduction = PAGE.read_text("utf-8").partition(START)[0]
    PAGE.write_text(f"{introduction}{START}{as_markdown(table)}\n", "utf-8")


if __name__ == "__main__":
    rewrite_page()
