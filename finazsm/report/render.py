"""The report's files."""

import base64
import re

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from finazsm.plan.work import OnStrategy
from finazsm.report import plots, spreadsheet, tables, view
from finazsm.report.document import figures_in
from finazsm.report.measured import Measured, measured_cases
from finazsm.report.results import Results
from finazsm.report.standings import standings
from finazsm.words import visible

# An underscore inside a word is inert, and adapters' names are full of them.
MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|:(?=//)|(?<=www)\.")


def markdown(text: str) -> str:
    """Text on one line, with everything that Markdown would act on escaped."""
    escaped = MARKUP.sub(r"\\\g<0>", visible(" ".join(text.split())))
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", escaped)  # else it would begin a list


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{visible(text)}\n{fence}"


def _choices(item: Measured) -> dict[str, list[str]]:
    """What each of the page's filters would find this case under."""
    work = item.case.work
    return {
        "Scenario": [item.scenario.name],
        "Engine": list(item.names.values()),
        "Strategy": [work.strategy.title if isinstance(work, OnStrategy) else work.name],
        "Result": ["withheld" if item.withheld else "published" if item.published else "parity passed"],
    }


def _filters(found: list[Measured]) -> tuple[dict[str, dict[str, int]], dict[Measured, str]]:
    """Each filter's options, and each case's. They go by number, so no user's text reaches the script."""
    held = {e: {(name, one) for name, values in _choices(e).items() for one in values} for e in found}
    numbers = {choice: number for number, choice in enumerate(sorted(set().union(*held.values())))}
    options: dict[str, dict[str, int]] = {name: {} for item in found[:1] for name in _choices(item)}
    for (name, value), number in numbers.items():
        options[name][value] = number
    return options, {e: " ".join(str(numbers[one]) for one in sorted(held[e])) for e in found}


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("finazsm.report"),
        autoescape=select_autoescape(["html.j2"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {
        "md": markdown,
        "fenced": fenced,
        "kind": lambda block: type(block).__name__,
        "base64": lambda content: base64.b64encode(content).decode(),
    }
    return templates


def render(results: Results) -> dict[str, bytes]:
    """Each file's content, by its path under the campaign's folder."""
    found = measured_cases(results)
    if race := standings(results):
        report = view.of_race(results, found, race)
    else:
        report = view.report(results, found, plots.figures(found))
    templates = _templates()
    filters, tags = _filters(found)
    details = {item: tables.detail(results.plan, item) for item in found}
    texts = {
        "report.md": templates.get_template("report.md.j2").render(report=report),
        "report.html": templates.get_template("report.html.j2").render(
            report=report, filters=filters, tags=tags, details=details
        ),
        "speedups.csv": spreadsheet.speedups(results.plan, found),
    }
    files = {name: visible(text).encode() for name, text in texts.items()}
    return files | {one.path: one.png for one in figures_in(report.blocks)}
