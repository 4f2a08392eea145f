"""The examples in the pages on strategies, run as they are written."""

import re
import tomllib

import pytest
from support import ROOT, oracle_fills, strategy_of

from finazsm.language.operators import CALLED, NAMES
from finazsm.language.tables import TABLES, TOP
from finazsm.market.bars import Bars
from finazsm.market.synthetic import listed

GUIDE, REFERENCE = (
    (ROOT / "docs" / page).read_text("utf-8")
    for page in ("reference/strategies.md", "reference/expressions.md")
)


def blocks(page):
    return re.findall(r"```toml\n(.*?)```", page, re.DOTALL)


@pytest.mark.parametrize("text", blocks(GUIDE), ids=range(len(blocks(GUIDE))))
def test_each_whole_file_of_the_guide_trades(text):
    data = Bars.portfolio({name: listed(number, 400) for number, name in enumerate("ABCDE")})
    assert len(oracle_fills(data, strategy_of(text))["bar"]) > 5


def test_each_recipe_of_the_guide_is_valid():
    recipes = re.findall(r"\| `\[(\w+)\]` \| `(\w+ = .*)` \|", GUIDE)
    assert len(recipes) > 10
    for table, line in recipes:
        tables = {"rules": [] if line.startswith("long =") else ['long = "True"'], "size": ["cash = 9"]}
        tables.setdefault(table, []).append(line)
        text = "".join(f"[{name}]\n" + "\n".join(lines) + "\n" for name, lines in tables.items())
        strategy_of(text).program(2)


def test_the_references_lines_and_functions_are_valid():
    lines, functions = blocks(REFERENCE)
    assert "previous" in strategy_of(f'{lines}[rules]\nlong = "armed"').defined.primitives
    assert len(tomllib.loads(functions)["functions"]) == 2
    assert strategy_of(f'{functions}[rules]\nlong = "close > ratchet(spread(5))"').program(2).start == 4


def test_every_key_and_built_in_name_is_documented():
    keys = [*TOP, *(key for keys in TABLES.values() for key in keys or ())]
    assert [key for key in keys if f"`{key}`" not in GUIDE] == []
    assert [name for name in (*CALLED, *NAMES) if not re.search(f"`{name}[`(]", REFERENCE)] == []
