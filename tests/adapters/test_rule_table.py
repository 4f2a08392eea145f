"""`finazsm conform --all`: its page in the docs, its defaults against the real engines, and its layout."""

import json
import re
from dataclasses import replace
from functools import cache

import plain_engines
import pytest
from markdown_it import MarkdownIt
from support import ROOT
from typer.testing import CliRunner

from finazsm.cli.main import app
from finazsm.engines import registry, rule_page, rule_table
from finazsm.engines.builtin import BUILTINS
from finazsm.engines.peers.nautilus import before_1_231
from finazsm.language.conformance_drills import drills

ENGINES = list(dict.fromkeys(BUILTINS[name].engine for name in rule_table.built_in()))
PAGE = (ROOT / rule_page.PAGE).read_text("utf-8").partition(rule_page.START)[2]
STALE = "Run: python -m finazsm.engines.rule_page"
MARKET, EXITS, ENTRIES = {"market", "share", "all-in"}, {"bracket", "trail"}, {"stop-entry", "limit-entry"}
#: These engines fill at the deciding close, which leaves nothing to see in these drills.
NEED_THE_NEXT_OPEN = {"first bar", "short sale", "flip", "share of cash", "short of cash"}
#: Each engine's plain program, the kinds of drill that it can express, and drills of those that it cannot.
PLAIN = {
    "backtrader": (plain_engines.backtrader, MARKET | EXITS | ENTRIES | {"guarded-entry"}, ()),
    "backtesting.py": (plain_engines.backtesting_py, MARKET | ENTRIES | {"bracket", "guarded-entry"}, ()),
    "vectorbt": (plain_engines.vectorbt, MARKET | EXITS, ()),
    "raptorbt": (plain_engines.raptorbt, MARKET | EXITS | ENTRIES, {"flip on a gap"}),
    "ml4t-backtest": (plain_engines.ml4t, MARKET | EXITS | ENTRIES, ()),
    "Nautilus Trader": (
        plain_engines.nautilus,
        {"market"} | EXITS | ENTRIES,
        {"entry past the stop", "exit against a stop", "flip on a gap", *NEED_THE_NEXT_OPEN},
    ),
    "bt": (plain_engines.bt, MARKET, NEED_THE_NEXT_OPEN),
}


@cache
def form(name):
    return rule_table.column_of(name, rule_table.drilled(name))


def alone(engine):
    """The table of that engine's forms, worked out in this process."""
    names = [name for name in rule_table.built_in() if BUILTINS[name].engine == engine]
    if engine == "Nautilus Trader" and before_1_231():
        pytest.skip("the page and the defaults are those of Nautilus 1.231")
    try:
        return rule_table.table_of(map(form, names))
    except registry.Unavailable as error:
        pytest.skip(str(error))


def marks(markdown, initials):
    """Each case, rule and mark in one column."""
    rows = [line[2:-2].split(" | ") for line in markdown.splitlines() if line.startswith("| ")]
    place, found, case = rows[0].index(initials), set(), ""
    for row in rows:
        case = row[0] or case
        found |= {(case, row[1], row[place])} if row[place] else set()
    return found


def notes(markdown, engine):
    return markdown.partition(f"### {engine}\n\n")[2].partition("\n\n")[0].strip()


@pytest.mark.engine
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("engine", ENGINES)
def test_the_page_shows_what_the_command_gives(engine):
    table = alone(engine)
    assert table.complete
    fresh = rule_page.as_markdown(table)
    for column in table.columns:
        assert len(marks(fresh, column.initials)) > len(drills())
        assert marks(PAGE, column.initials) == marks(fresh, column.initials), STALE
        assert notes(PAGE, column.engine) == notes(fresh, column.engine), STALE


def test_the_page_has_every_engine_and_words_for_every_rule():
    key = re.findall(r"\*\*\w+\*\* (.+?)(?: \d[\w.]*)?(?:; |\.$)", PAGE.partition("\n")[0])
    assert key == ENGINES, STALE
    assert "No rule that we know of" not in PAGE, "Add those fills to the drill's answers"


@pytest.mark.engine
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("engine", PLAIN)
def test_an_engine_used_plainly_follows_its_default_or_else_what_was_measured(engine):
    (column,), (program, kinds, left_out) = alone(engine).columns, PLAIN[engine]
    found, shown = {}, {}
    for drill in drills():
        if (task := plain_engines.Task.of(drill)).kind in kinds and drill.name not in left_out:
            fills = [f"{bar}: {units:+g} @ {price:g}" for bar, units, price in program(task)]
            found[drill.name] = drill.answers.get("; ".join(fills[not drill.whole :]), fills)
            shown[drill.name] = column.rules[drill.name].default or column.rules[drill.name].rule
    assert found == shown
    assert any(column.rules[name].default for name in found)


def test_every_row_names_only_drills_that_exist():
    names = {drill.name for drill in drills()}
    for row in BUILTINS.values():
        named = [one.drills for one in (*row.defaults, *row.stated) if isinstance(one.drills, tuple)]
        assert names.issuperset(name for some in named for name in some), row.title


def test_forms_share_a_column_unless_they_differ_in_a_drill_that_both_run():
    tuned = replace(form("FUSED"), engine="vectorbt", initials="VBT", adapters=["VECTORBT"])

    def with_usual(source):
        rules = tuned.rules | {"flip": rule_table.Cell("Something else", source)}
        return rule_table.table_of([replace(tuned, adapters=["VECTORBT_USUAL"], rules=rules), tuned]).columns

    (shared,) = with_usual(rule_table.Source.STATED)
    assert (shared.engine, shared.rules) == ("vectorbt", tuned.rules)
    apart = [(one.initials, one.engine) for one in with_usual(rule_table.Source.MEASURED)]
    assert apart == [("VBT", "vectorbt (as its docs use it)"), ("VB2", "vectorbt (tuned)")]


@pytest.mark.parametrize("width", [80, 120])
def test_the_table_fits_the_terminal_with_each_mark_under_its_engine(width):
    columns = [replace(form("VTA_PIPELINE"), engine=str(n), initials=f"E{n:02}") for n in range(12)]
    columns[7] = replace(form("FUSED"), defaults=BUILTINS["BT"].defaults)
    lines = rule_page.as_text(rule_table.table_of(columns), width).splitlines()
    assert max(map(len, lines)) <= width
    middle = next(line for line in lines if line.startswith("STOPS")).index("FUS") + 1
    touched = next(line for line in lines if line.startswith("  = A touch triggers the stop"))
    assert [place for place, mark in enumerate(touched) if mark == "M"] == [middle]


def test_an_adapters_name_and_error_stay_text_in_markdown():
    odd = "a | b <script>[x](y)\n*c*"
    rules = form("FUSED").rules | {"flip": rule_table.Cell(odd, rule_table.Source.RAISED)}
    table = rule_table.table_of([replace(form("FUSED"), engine=odd, rules=rules)])
    page = MarkdownIt("commonmark").enable("table").render(rule_page.as_markdown(table))
    assert page.count("a | b &lt;script&gt;[x](y) *c*") == 2 and page.count("<table>") == 1
    assert not table.complete


def test_an_engine_that_crashes_or_is_missing_costs_only_its_own_column(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text("import os\ndef run(w):\n    os._exit(3)\n")
    monkeypatch.setattr(rule_table, "built_in", lambda: ["BT", "VTA_PIPELINE"])
    monkeypatch.setitem(BUILTINS, "BT", replace(BUILTINS["BT"], needs="no_such_module"))
    monkeypatch.setattr(registry, "plugins", dict)
    done = CliRunner().invoke(app, ["conform", "--all", "--json", f"{tmp_path}/mine.py:run"])
    answer = json.loads(done.stdout)
    (pipeline,), (missing, crashed) = answer["engines"], answer["absent"]
    assert pipeline["rules"]["market order"]["fills"] == ["1: +100 @ 102"]
    assert pipeline["rules"]["stop, gap"]["source"] == "stated"
    assert not missing["failed"] and "pip install '.[bt]'" in missing["reason"]
    assert crashed["failed"] and "exit status 3" in crashed["reason"]
    assert done.exit_code == 1


@pytest.mark.parametrize("given", [[], ["fused", "--markdown"], ["--all", "--markdown", "--json"]])
def test_flags_that_do_not_go_together_are_refused(given):
    done = CliRunner().invoke(app, ["conform", *given])
    assert done.exit_code == 2 and "--all" in done.stderr
