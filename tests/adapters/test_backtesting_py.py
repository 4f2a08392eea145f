import pytest
from generated import declared, rough_portfolio
from support import bars_of, fills_of, strategy_of

from finazsm.engines.registry import load
from finazsm.language.model import Strategy
from finazsm.trading.contract import Execution, Terms

pytest.importorskip("backtesting")
pytestmark = pytest.mark.engine
ALWAYS = strategy_of('[rules]\nlong = "close > 0"\n[exits]\nstop = 0.05')


def test_the_first_close_decides_and_the_repeated_last_bar_reaches_no_level():
    fills = fills_of("BACKTESTING_PY", bars_of([100], [90]), ALWAYS, Terms(Execution.SAME_CLOSE))
    assert (fills["bar"], fills["price"]) == ([0], [100])


def test_an_entry_past_its_stop_is_two_fills_at_one_price():
    fills = fills_of("BACKTESTING_PY", bars_of([100, 91], [100, 90]), ALWAYS)
    assert (fills["bar"], fills["side"], fills["price"]) == ([1, 1], [1, -1], [90, 90])


def test_a_portfolio_is_declared():
    assert "one asset at a time" in declared("BACKTESTING_PY", rough_portfolio(1), ALWAYS, "next_open")


def test_the_report_is_told_where_a_deviation_is_set_to_zero():
    remarks = load("BACKTESTING_PY")(Terms()).remarks
    assert "set to 0" in remarks(Strategy.of("bollinger-reversion"))[0]
    assert remarks(ALWAYS) == []
