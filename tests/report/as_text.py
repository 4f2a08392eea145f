"""Parts of a made-up campaign's report, as lines of text."""

from report.made_up import campaign

from finazsm.report.document import Section, Table, Text
from finazsm.report.headline import headline
from finazsm.report.measured import measured_cases
from finazsm.report.view import report


def lines(blocks):
    """Sentences, and tables' rows with | between their cells."""
    found = []
    for block in blocks:
        if isinstance(block, Table):
            found += [" | ".join(row.cells) for row in block.rows]
        found += [block.text] if isinstance(block, Text) else []
    return found


def section(anchor, *cases, **options):
    results = campaign(*cases, **options)
    blocks = report(results, measured_cases(results), []).blocks
    blocks += blocks[-1].blocks
    return next((lines(b.blocks) for b in blocks if isinstance(b, Section) and b.anchor == anchor), None)


def top(*cases):
    return lines(headline(measured_cases(campaign(*cases))))
