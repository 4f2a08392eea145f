"""The contract's rule for prices, against decimal arithmetic."""

from decimal import ROUND_HALF_EVEN, Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from finazsm.errors import BadInput
from finazsm.reading.options import ReadOptions
from finazsm.reading.ticks import to_ticks


def convert(prices, **options):
    ticks = to_ticks([np.array(prices, dtype=np.float64)], ReadOptions(**options), "KO.csv")
    return ticks.columns[0].tolist(), ticks.decimals, ticks.rounded


@pytest.mark.parametrize(
    ("prices", "options", "expected"),
    [
        ([12, 13], {}, ([12, 13], 0, 0)),
        ([0.1, 1.125], {}, ([100, 1125], 3, 0)),
        ([0.00000812], {}, ([812], 8, 0)),
        ([117.67500305175781, 117.5], {}, ([117675003, 117500000], 6, 1)),
        ([1000, 0.1234565], {}, ([100000000, 12346], 5, 1)),
        ([999.9999996], {}, ([100000000], 5, 1)),
        ([2.675, 2.665, 1.005, 1.015, 3], {"decimals": 2}, ([268, 266, 100, 102, 300], 2, 4)),
        ([1.5], {"decimals": 10}, ([15_000_000_000], 10, 0)),
        ([1852500, 1852600], {"price_scale": 10000}, ([18525, 18526], 2, 0)),
        ([1852500], {"price_scale": 1}, ([1852500], 0, 0)),
    ],
)
def test_decimals_are_the_fewest_exact_ones_under_the_cap(prices, options, expected):
    assert convert(prices, **options) == expected


@given(
    st.lists(st.floats(1, 99_999) | st.integers(1000, 10**7).map(lambda n: n / 1000), min_size=1),
    st.none() | st.integers(2, 8),
    st.sampled_from([1, 100]),
)
def test_rounding_is_half_even_on_the_decimal_value(prices, asked, scale):
    ticks, decimals, rounded = convert(prices, decimals=asked, price_scale=scale)
    exact = [Decimal(repr(price)).scaleb(decimals) / scale for price in prices]
    assert ticks == [value.to_integral_value(ROUND_HALF_EVEN) for value in exact]
    assert rounded == sum(tick != value for tick, value in zip(ticks, exact, strict=True))


@pytest.mark.parametrize(
    ("prices", "options", "said"),
    [
        ([5.5, 2e9], {}, r"10\^9 ticks.*--price-scale"),
        ([1e-9, 5000], {}, "rounds to zero.*--decimals"),
        ([100.5], {"decimals": 15}, "overflow.*--decimals"),
        ([100.5] * 5000, {"decimals": 11}, "5,000 bars.*overflow"),
    ],
)
def test_prices_that_ticks_cannot_hold_are_refused(prices, options, said):
    with pytest.raises(BadInput, match=said):
        convert(prices, **options)
