import json
from dataclasses import asdict

import numpy as np
import pytest
from support import bars_of, strategy_of

from finazsm.market.synthetic import synthetic
from finazsm.report.performance import Performance, equity_curve, performance


def with_cash(cash):
    return strategy_of(
        '[rules]\nlong = "close > 0"\n' + f"[size]\ncash = {cash}\ncash_share = 1" * bool(cash)
    )


def bought(price, fee=0):
    columns = {"bar": 1, "side": 1, "quantity": 10, "price": price, "fee": fee}
    return {name: np.array([value]) for name, value in columns.items()}


@pytest.mark.parametrize(
    ("cash", "drawdown"), [(0, [0, 1, 0, 30, 20]), (100, [0, 0.01, 0, 30 / 119, 20 / 119])]
)
def test_the_drawdown_is_in_money_or_as_a_share_of_the_highest_equity(cash, drawdown):
    bars = bars_of([1000, 1000, 1200, 900, 1000])
    found = performance(bought(1000, fee=100), bars, with_cash(cash))
    assert (found.fills, found.profit, found.fees) == (1, "-1.00", "1.00")
    assert found.equity == pytest.approx(cash + np.array([0, -1, 19, -11, -1]))
    assert found.drawdown == pytest.approx(drawdown)


def test_a_long_curve_is_thinned_and_keeps_its_ends_and_extremes():
    bars = synthetic(50_000)
    fills = bought(bars.close[1])
    found, whole = performance(fills, bars, with_cash(0)), equity_curve(fills, bars, with_cash(0))
    assert len(found.equity) < 1000
    assert (min(found.equity), max(found.equity), found.equity[-1]) == (whole.min(), whole.max(), whole[-1])
    assert max(found.drawdown) == (np.maximum.accumulate(whole) - whole).max()
    assert Performance(**json.loads(json.dumps(asdict(found)))) == found
