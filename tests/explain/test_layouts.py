"""Small invented files in the layouts of real tools, and TradingView's own exports."""

import json
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
from support import shared

from finazsm.explain.sources.documents import read_book
from finazsm.explain.sources.options import TableOptions
from finazsm.reading.options import ReadOptions

TABLES = Path(__file__).parent / "trade-tables"
CASES = json.loads((TABLES / "expected.json").read_text())
STATE_NO_PROFIT = (
    *("coinbase", "ibkr", "lean-order", "ninjatrader", "pair-dry", "pair-gap"),
    *("symbol", "zipline", "two", "negative"),
)
#: The `truth` of each pair, as the first causes' reasons and the sides that they are said of.
TRUTHS = {
    "pair-dry-run": [("within_bar", "b")],
    "pair-exit-tick": [("exit_slippage", "b")],
    "pair-gap-stop": [("gap", "b")],
    "pair-half-exit-late": [("partial_on_entry_bar", "a")],
    "pair-long-only": [("one_direction", "b")],
    "pair-mid-bar": [("midpoint", "b")],
    "pair-tv-commission": [("no_entry_fee", "b")],
    "pair-tv-vs-spread": [("slippage", "b"), ("not_stated", "b")],
}


@pytest.mark.parametrize("name", CASES)
def test_a_table_gives_its_sources_profit(command, name):
    case = CASES[name]
    flags = [TABLES / flag if flag.endswith(".csv") else flag for flag in case["flags"]]
    found = command.answer(TABLES / case["a"], TABLES / case["b"], *flags)
    assert list(found["profit"].values()) == case["profit"]
    still_open = name in ("symbol-called-stock", "coinbase-fills")
    assert [found["trades"][side] - still_open for side in "ab"] == case["closed_trades"]
    assert [(c["reason"], c["side"]) for c in found["causes"] if c["reason"]] == TRUTHS.get(name, [])
    assert found["same"] == (case["a"] == case["b"])
    assert list(found["reconciled"].values()) == [None if name.startswith(STATE_NO_PROFIT) else True] * 2
    assert sum(Decimal(c["profit"]) for c in found["causes"]) == Decimal(case["profit"][1]) - Decimal(
        case["profit"][0]
    )


def test_every_export_of_tradingview_reconciles():
    paths = list(shared("tradingview").glob("*.csv.gz"))
    assert paths
    for path in paths:
        book, rows = read_book(path, ReadOptions(), TableOptions()), pd.read_csv(path)
        stated = rows[rows.Type.str.startswith("Exit")].filter(regex=r"^Net P.L USD").iloc[:, 0]
        ours = (book.units * (book.marks.get("", (0, 0))[1] - book.price) - book.costs).sum()
        assert book.reconciled, path
        assert not book.fee.any(), path
        assert ours == pytest.approx(stated.sum(), abs=0.005 * len(stated) ** 0.5 * 3), path
