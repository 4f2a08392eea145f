import pytest

from finazsm.engines.vectorta.parallel import Threads
from finazsm.judge.parity import divergence
from finazsm.market.synthetic import synthetic
from finazsm.plan.work import IndicatorSweeps
from finazsm.trading.contract import Indicator

pytestmark = pytest.mark.engine


@pytest.mark.parametrize("name", ["sma", "ema", "rma", "rsi", "stddev", "atr"])
def test_every_one_line_indicator_can_be_swept(name):
    bars, work = synthetic(2100), IndicatorSweeps(Indicator(name, 10), 3, sweeps=2)
    engine = Threads(work.terms)
    got = work.output(work.call(engine, engine.convert(bars), bars)(), bars)
    assert divergence(work, got, work.expected(bars), lambda: bars, "the oracle") is None
