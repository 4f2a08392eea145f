"""backtrader and backtesting.py as their docs use them.

They send orders as the tuned forms do, and are slow, so they run a sample of the cases that those run.
"""

import pytest
from generated import check, declared, engine_and_oracle, random_orders, random_rules, rough_bars, settled
from generated_features import FEATURES, feature_case
from support import QUICK, bars_of, example, real_bars

from finazsm.engines.builtin import BUILTINS
from finazsm.trading.contract import Execution

pytestmark = [pytest.mark.engine, pytest.mark.filterwarnings("ignore::DeprecationWarning:backtrader")]


@pytest.fixture(scope="module", params=["BACKTRADER_USUAL", "BACKTESTING_PY_USUAL"])
def name(request):
    pytest.importorskip(BUILTINS[request.param].needs)
    return request.param


def test_each_feature_gives_the_oracles_fills_or_is_skipped(name):
    cases = [feature_case(feature, number % 10) for number, feature in enumerate(FEATURES)]
    ran = [case for case in cases if settled(*case[:2]) and not declared(name, *case)]
    assert sum(check(name, *case) > 0 for case in ran) > len(cases) / 3


def test_rules_and_orders_give_the_oracles_fills(name):
    for seed, draw in enumerate([random_rules, random_orders] * 7):
        case = rough_bars(seed), draw(seed), list(Execution)[seed // 2 % 2]
        if settled(*case[:2]):
            check(name, *case)
    assert check(name, real_bars("us/KO")[:500], example("macd")) > 5


@pytest.mark.parametrize("execution", Execution)
def test_the_first_decision_is_made_and_a_series_may_end_before_it(name, execution):
    bars = bars_of([900, 950, 800, 700, 990, 600, 995])
    assert sum(check(name, bars[:count], one, execution) for count in (1, 4, 7) for one in QUICK[:3]) > 0


def test_backtrader_has_its_default_settings_and_its_pandas_feed():
    bt = pytest.importorskip("backtrader")
    engine, *_ = engine_and_oracle("BACKTRADER_USUAL", example("macd"), "next_open")
    cerebro = engine.cerebro(engine.convert(rough_bars(0)).feeds, False, False)
    assert cerebro.p._getkwargs() == bt.Cerebro().p._getkwargs()
    assert cerebro.broker.p.checksubmit
    assert type(cerebro.datas[0]) is bt.feeds.PandasData


def test_backtesting_py_has_dates_and_just_the_indicators_that_a_person_would_declare():
    pytest.importorskip("backtesting")
    engine, *_ = engine_and_oracle("BACKTESTING_PY_USUAL", example("macd"), "next_open")
    data = engine.convert(bars := rough_bars(0))
    engine.backtest(data, example("macd"))
    stats = data.engine._results
    assert (stats["End"].value, len(stats["_strategy"]._indicators)) == (bars.timestamp[-1], 2)
