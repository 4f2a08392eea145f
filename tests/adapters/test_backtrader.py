import pytest
from generated import check, rough_bars, rough_portfolio
from support import TERMS, strategy_of

from finazsm.engines.registry import load
from finazsm.language.model import Strategy

pytest.importorskip("backtrader")
pytestmark = [pytest.mark.engine, pytest.mark.filterwarnings("ignore::DeprecationWarning:backtrader")]


def test_it_remarks_on_just_the_indicators_that_are_not_backtraders_own():
    remarks = load("BACKTRADER")(TERMS).remarks
    assert remarks(Strategy.of("ema-cross")) == []
    (deviation,) = remarks(Strategy.of("bollinger-reversion"))
    (true_range,) = remarks(strategy_of('[rules]\nlong = "close > open"\n[exits]\nstop = "atr(3)"'))
    assert "standard deviation" in deviation
    assert "true range" in true_range
    root, ahead = remarks(strategy_of('[rules]\nlong = "sqrt(wma(volume, 3)) > rank(close) + hour"'))
    assert "no `sqrt`" in root
    assert "`calendar` and `rank` beforehand" in ahead


@pytest.mark.parametrize(
    "rule",
    [
        "2 > 1",
        "close / 0 >= 0",
        "min(10, close) >= 10",
        "20 - close > 10",
        "1 / (close / open) < 1",
        "stddev(close / open, 3) * close > 0.03",
    ],
)
def test_constants_and_fractions_become_lines(rule):
    strategy = strategy_of(f'[rules]\nlong = "{rule}"\nexit_long = "close < open"')
    assert check("BACKTRADER", rough_bars(2, 40), strategy)


def test_a_portfolio_may_end_before_at_or_after_the_warm_up_of_its_stop():
    strategy = strategy_of('[rules]\nlong = "close > 1"\n[exits]\nstop = "sma(atr(3), 3)"')
    counts = [check("BACKTRADER", rough_portfolio(1, bars), strategy, "same_close") for bars in (1, 4, 5)]
    assert counts == [0, 0, 3]
