"""What is particular to bt. test_every_engine.py holds it to the oracle on random strategies."""

from importlib.util import find_spec

import pytest
from generated import check, engine_and_oracle
from generated_features import dated_portfolio
from support import CLASSICS, bars_of, strategy_of

from finazsm.engines.protocol import as_fills
from finazsm.errors import BadInput
from finazsm.language.model import Strategy
from finazsm.market.synthetic import synthetic
from finazsm.trading.contract import Execution

pytestmark = [pytest.mark.engine, pytest.mark.skipif(not find_spec("bt"), reason="needs bt")]
ROTATION = """
[rules]\nlong = "rank(close / open) <= 2"\nshort = "rank(close / open) > 2"
[size]\ncash = 50_000\nequity_share = 0.4\nresize = "volume > 50"
[costs]\nfee_bps = 7.5\nfee_minimum = 0.725
"""


@pytest.mark.parametrize("execution", Execution)
def test_the_built_in_strategies_give_the_oracles_fills(execution):
    assert all(check("BT", synthetic(600), Strategy.of(id), execution) for id in CLASSICS)


@pytest.mark.parametrize("execution", Execution)
def test_the_fills_and_fees_are_those_of_its_own_books(execution):
    data, strategy = dated_portfolio(3, own_dates=True), strategy_of(ROTATION)
    assert check("BT", data, strategy, execution) > 20
    engine, *_ = engine_and_oracle("BT", strategy, execution, data)
    loaded = engine.convert(data)
    result = engine.simulate(loaded, engine.signals(loaded, strategy, engine.indicators(loaded, strategy)))
    books, fills = result[0].target, as_fills(engine.extract(loaded, result), data.symbols)
    booked = books.get_transactions()
    assert [(date.value, int(name)) for date, name in booked.index] == [
        *zip(data.times[fills["bar"]], fills["symbol"], strict=True)
    ]
    assert booked.quantity.tolist() == (fills["side"] * fills["quantity"]).tolist()
    assert booked.price.tolist() == fills["price"].tolist()
    assert books.fees.sum() == fills["fee"].sum() > 0


@pytest.mark.parametrize("execution", Execution)
def test_a_run_may_be_a_bar_or_two_long(execution):
    always = strategy_of('[rules]\nlong = "close > 0"')
    assert sum(check("BT", bars_of([100, 101, 99][:count]), always, execution) for count in (1, 2, 3)) >= 2


def test_a_size_that_a_float_cannot_hold_is_refused():
    strategy = strategy_of('[rules]\nlong = "close > 0"\n[size]\nunits = "2 * (1e15 + volume)"')
    with pytest.raises(BadInput, match="bt keeps its books in floating point"):
        check("BT", bars_of([1, 1]), strategy)
