"""`finazsm conform`."""

import json
import shutil
from dataclasses import asdict
from typing import Annotated

import typer

from finazsm.cli.flags import Json
from finazsm.errors import BadInput
from finazsm.words import count

BOTH_LEVELS = {
    "stop_first": "Where one bar reaches both levels, it takes the stop (stop_first).",
    "high_first": "Where one bar reaches both levels, it takes the high to come first (high_first).",
}


def conform(
    adapter: Annotated[
        str | None,
        typer.Argument(help="A name from `finazsm adapters`, file.py:function or program:COMMAND."),
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", help="One table of every installed engine, and of ADAPTER if given.")
    ] = False,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print the table of --all as Markdown.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Say which rule an engine follows for fills, stops, gaps and sizes, from a few bars for each."""
    if markdown and (as_json or not every):
        raise BadInput("--markdown is a form of the table. Give it with --all, and without --json.")
    if every:
        _table(adapter, markdown, as_json)
    elif adapter is None:
        raise BadInput("Name an adapter, as in `finazsm conform fused`, or pass --all for every engine.")
    else:
        _one(adapter, as_json)


def _table(adapter: str | None, markdown: bool, as_json: bool) -> None:
    """A difference between engines is no failure, but an engine whose rules are unknown is."""
    from finazsm.engines import registry, rule_page, rule_table

    table = rule_table.of_installed(*([] if adapter is None else [registry.canonical(adapter)]))
    if as_json:
        print(json.dumps(table.to_dict(), indent=1))
    elif markdown:
        print(rule_page.as_markdown(table))
    else:
        print(rule_page.as_text(table, shutil.get_terminal_size((100, 24)).columns))
    raise typer.Exit(int(not table.complete))


def _one(adapter: str, as_json: bool) -> None:
    from finazsm.engines import conformance, registry

    adapter = registry.canonical(adapter)
    findings = conformance.conform(adapter)
    rules, ran = conformance.followed(findings), [finding for finding in findings if finding.ran]
    if as_json:
        drills = [asdict(finding) for finding in findings]
        print(
            json.dumps(
                {"adapter": adapter, "conforms": bool(rules), "both_levels": rules, "drills": drills},
                indent=1,
            )
        )
        raise typer.Exit(int(not rules))
    raised = [finding for finding in ran if finding.raised]
    ran = [finding for finding in ran if not finding.raised]
    for finding in ran:
        differs = "" if finding.agrees_under else f"\n  DIFFERS from the trading rules: {finding.contract}."
        print(f"{finding.question}.\n  {finding.rule}.{differs}")
    for finding in raised:
        print(f"{finding.question}.\n  No answer. {finding.rule}")
    for reason in dict.fromkeys(finding.rule for finding in findings if not finding.ran):
        print(f"Not run ({sum(finding.rule == reason for finding in findings)} of {len(findings)}): {reason}")
    title, wrong = registry.title(adapter), sum(not finding.agrees_under for finding in ran)
    if rules:
        both = f" {BOTH_LEVELS[rules[0]]}" if len(rules) == 1 else ""
        share = f"{len(ran)} of {len(findings)}"
        print(f"\n{title} follows the trading rules in every drill that it ran, {share}.{both}")
    elif wrong:
        print(f"\n{title} differs from the trading rules in {wrong} of the {len(ran)} drills that it ran.")
    elif ran and not raised:
        print(f"\n{title} follows neither stop_first nor high_first in all the bars that reach both levels.")
    if raised:
        print(f"\n{title} raised in {count(len(raised), 'drill')}, so its rule there is unknown.")
    raise typer.Exit(int(not rules))
