"""The oracle's lines, against values worked out by hand from the documented rules."""

import math
from dataclasses import replace

import numpy as np
import pytest
from support import bars_of, oracle_fills, strategy_of

from finazsm.engines.reference_engines import Oracle
from finazsm.errors import BadInput
from finazsm.market.bars import Bars
from finazsm.trading.contract import Terms

BARS = bars_of([100, 400, 250, 250, 900])


def values(text, data=BARS, top="", **lines):
    """For each asset, the oracle's value at each of its bars: prices in ticks, and None if undefined."""
    named = "".join(f'{name} = "{line}"\n' for name, line in lines.items())
    file = f'{top}\n[lines]\n{named}[rules]\nlong = "True"\n[size]\nmax_positions = 1\npriority = "{text}"'
    reading = Oracle(Terms()).run(data, strategy_of(file)).reading
    found = [
        [row and float(reading.formulas["priority"](row, None)) for row in rows] for rows in reading.rows
    ]
    return found if data.symbols else found[0]


def at(*times, closes=None):
    stamps = np.array(times, "datetime64[ns]").astype(np.int64)
    return replace(bars_of(closes or range(1, len(times) + 1)), timestamp=stamps)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("wma(close, 3)", [None, None, 275, 275, 575]),
        ("mean_dev(close, 3)", [None, None, 100, 200 / 3, 2600 / 9]),
        ("sum(close > 2, 2)", [None, 1, 2, 2, 2]),
        ("close == shift(close, 1)", [None, 0, 0, 1, 0]),
        ("1 if close > 3 else shift(close, 2)", [None, None, 100, 400, 100]),
        ("floor(close)", [100, 400, 200, 200, 900]),
        ("floor(close / tick / 100 - 0.0000009)", [1, 4, 2, 2, 9]),
        ("log(close - 1)", [0, math.log(3), math.log(1.5), math.log(1.5), math.log(8)]),
        ("sqrt(close - 3) > 1.5", [0, 0, 0, 0, 1]),
        ("close * close > 6.25", [0, 1, 0, 0, 1]),
        ("1 / close", [1, 0.25, 0.4, 0.4, 1 / 9]),
        ("2 / close * (close + tick)", [2.02, 2.005, 2.008, 2.008, 1802 / 900]),
        ("money(volume) + (1 if close > 3 else 2)", [300, 200, 300, 300, 200]),
        ("rsi(close, 1) + stddev(volume, 1)", [None, 100, 0, 50, 100]),
        ("sma(close, floor(sqrt(8)))", [None, 250, 325, 250, 575]),
    ],
)
def test_a_line_has_its_formulas_values(text, wanted):
    assert values(text) == pytest.approx(wanted)


def test_a_price_to_a_negative_power_is_compared_in_currency():
    """In ticks, the two sides would be within the margin of each other."""
    assert values("1 / close > 0.00002", bars_of([4_000_000, 6_000_000])) == [1, 0]


def test_previous_is_its_first_value_wherever_the_line_had_none():
    assert values("previous(slow, 7)", slow="sma(close, 2)") == [700, 700, 250, 325, 250]
    assert values("previous(close, shift(open, 2))") == [None, None, 400, 250, 250]
    assert values("a", a="previous(b, 1) + 1", b="2 * a") == [2, 5, 11, 23, 47]
    assert values("a", a="previous(a, 1) + count * close", count="previous(count, 0) + 1")[:2] == [200, 1000]
    assert values("seen", seen="close > 3 or previous(seen, False)") == [0, 1, 1, 1, 1]


def test_a_line_that_grows_without_bound_is_refused():
    growing = strategy_of('[lines]\nx = "previous(x, 2) * previous(x, 2)"\n[rules]\nlong = "x > 1"')
    with pytest.raises(BadInput, match="grows past any number"):
        oracle_fills(bars_of([1] * 80), growing)


def test_the_calendar_is_the_zones_and_a_repeated_hour_is_two():
    bars = at(
        "2021-11-07T03:30", "2021-11-07T05:00", "2021-11-07T05:30", "2021-11-07T06:00", "2021-11-08T05:00"
    )
    zone = 'timezone = "America/New_York"'
    assert values("100 * weekday + hour + minute / 60", bars, zone) == [523.5, 601, 601.5, 601, 0]
    assert values("first_of('hour')", bars, zone) == [0, 1, 0, 1, 1]
    assert values("last_of('day')", bars, zone) == [1, 0, 0, 1, 0]
    assert values("first_of('week')", bars, zone) == [0, 0, 0, 0, 1]
    assert values("last_of('day')", bars) == [0, 0, 0, 1, 0]


def test_on_gives_a_period_from_its_last_bar_and_never_an_unfinished_one():
    bars = at("2024-01-30", "2024-01-31", "2024-02-01", "2024-02-29", "2024-03-01", closes=[5, 3, 9, 4, 99])
    assert values("on('month', high)", bars) == [None, 5, 5, 9, 9]
    assert values("on('month', volume + day)", bars) == [None, 32, 32, 3, 3]
    assert values("on('month', sma(close, 2))", bars) == [None, None, None, 3.5, 3.5]
    assert values("on('year', close)", bars) == [None] * 5


def test_a_column_is_undefined_until_its_first_value():
    bars = replace(BARS, columns={"my  #": np.array([np.nan, np.nan, 1, 2, 4])})
    assert values("sma(column('my  #'), 2)", bars) == [None, None, None, 1.5, 3]


def test_rank_counts_the_assets_that_have_a_bar_and_of_gives_the_latest_value():
    assets = {"A": ([5, 5, 5], [0, 1, 3]), "B": ([5, 9, 1], [1, 2, 3]), "C": ([7, 7], [0, 3])}
    data = Bars.portfolio(
        {name: bars_of(closes, minutes=minutes) for name, (closes, minutes) in assets.items()}
    )
    assert values("rank(close)", data) == [[2, 1, 2], [2, 1, 3], [1, 1]]
    assert values("rank(shift(close, 1))", data) == [[None, 1, 3], [None, 1, 1], [None, 2]]
    assert values("of('C', close) + of('B', close)", data) == [[None, 12, 8], [12, 16, 8], [None, 8]]
    assert values("rank(close / tick / 1e7)", data) == [[1, 1, 1], [2, 1, 2], [2, 3]]  # all within the margin
