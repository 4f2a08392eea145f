"""The split of the gap in profit, on books small enough to work out on paper."""

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from finazsm.errors import BadInput
from finazsm.explain import wording
from finazsm.explain.book import Book
from finazsm.explain.causes import Tolerance
from finazsm.explain.clock import DAY, HOUR
from finazsm.explain.explain import explain
from finazsm.market.bars import Bars

START = 19_723 * DAY  # 2024-01-01


def book(*fills, symbols=("",)):
    """Each fill is (day, units, price), then perhaps its fee and its symbol's index."""
    day, units, price, fee, symbol = np.array([(*fill, 0, 0)[:5] for fill in fills], float).reshape(-1, 5).T
    return Book("book", START + day.astype(int) * DAY, units, price, fee, symbol.astype(int), symbols)


def daily(*rows):
    opening, high, low, close = np.rint(np.array(rows).T * 100)
    return Bars(START + DAY * np.arange(len(rows)), opening, high, low, close, np.ones(len(rows)), 2)


def causes(a, b, bars=None, **tolerance):
    found = explain(a, b, {"": bars} if bars else {}, Tolerance(**tolerance))
    assert sum(cause.profit for cause in found.causes) == found.profit[1] - found.profit[0]
    return [(c.cause, c.reason, c.trades, float(c.profit)) for c in found.causes]


FIRST, SECOND, THIRD = (
    [(1, 10, 100), (5, -10, 104)],
    [(20, 10, 90), (25, -10, 93)],
    [(40, 10, 80), (45, -10, 79)],
)
BASE = book(*FIRST, *SECOND, *THIRD)


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (SECOND, []),
        ([], [("only_a", None, 1, -30)]),
        ([(21, 10, 91), (26, -10, 97)], [("timing", None, 1, 30)]),
        ([(21, 10, 91), (25, -10, 97)], [("timing", None, 1, 30)]),
        ([(20, 10, 90), (25, -10, 93.25)], [("price", None, 1, 2.5)]),
        ([(20, 14, 90), (25, -14, 93)], [("size", None, 1, 12)]),
        ([(20, 14, 90), (26, -14, 95)], [("size", None, 1, 20), ("timing", None, 1, 20)]),
        ([(20, 10, 90, 0.5), (25, -10, 93, 0.25)], [("fees", "no_fees", 1, -0.75)]),
        ([(30, 10, 90), (35, -10, 95)], [("only_a", None, 1, -30), ("only_b", None, 1, 50)]),
        ([(20, -10, 90), (25, 10, 93)], [("only_a", "opposite", 1, -30), ("only_b", "opposite", 1, -30)]),
        ([(20, 4, 89.25), (20, 6, 90.5), (25, -3, 93), (25, -7, 93)], []),
        ([(20, 6, 90), (21, 4, 91), (25, -10, 93)], [("timing", "in_parts", 1, -4)]),
        (
            [(20, 10, 90), (22, -10, 88), (23, 10, 89), (25, -10, 93)],
            [("timing", None, 1, -50), ("only_b", "still_in_trade", 1, 40)],
        ),
    ],
)
def test_one_changed_trade_is_one_cause_and_the_rest_still_align(second, expected):
    assert causes(BASE, book(*FIRST, *second, *THIRD)) == expected


def test_a_flip_is_the_same_as_an_exit_and_an_entry():
    one = book((1, 10, 100, 1), (2, -20, 101, 2), (3, 10, 99, 1))
    assert causes(one, book((1, 10, 100, 1), (2, -10, 101, 1), (2, -10, 101, 1), (3, 10, 99, 1))) == []


@pytest.mark.parametrize("flips", [False, True])
def test_the_fills_after_a_lost_row_still_align(flips):
    fills = [(day, (-1) ** day * (20 if flips and day else 10), 100 + day) for day in range(12)]
    lost = fills[4][1] * (fills[-1][2] - fills[4][2])
    assert causes(book(*fills), book(*fills[:4], *fills[5:])) == [("only_a", "extra_fill", 1, -lost)]


def test_every_trade_of_a_dense_table_may_be_a_bar_late():
    fills = [(day, (-1) ** day, 100 + day % 7) for day in range(400)]
    late = book(*((day + 1, units, price + 0.5) for day, units, price in fills))
    assert causes(book(*fills), late) == [("timing", None, 200, 0)]


def test_an_empty_side_lacks_every_trade():
    assert causes(book(), BASE) == [("only_b", None, 3, 60)]
    assert explain(book(), book(), {}).same


def test_dust_is_no_difference_and_a_tolerance_allows_more():
    dusty = replace(BASE, price=BASE.price * (1 + 3e-11 * np.arange(6)), units=BASE.units * (1 + 1e-15))
    found = explain(BASE, dusty, {})
    assert (found.same, found.causes, found.profit) == (True, (), (60, 60))
    off = replace(BASE, price=BASE.price + np.array([0, 0.01, 0, 0.02, 0, 0]))
    assert causes(BASE, off, absolute=0.01) == [("price", None, 1, 0.2), ("price", "tolerance", 1, 0.1)]
    assert explain(BASE, off, {}, Tolerance(absolute=0.02)).same
    assert not explain(BASE, off, {}, Tolerance(relative=1e-4)).same


def test_fractions_that_add_up_to_dust_close_a_trade():
    third = 1 / 3
    parts = book((1, third, 100), (2, third, 100), (3, third, 100), (4, -1, 103), *SECOND)
    assert explain(parts, parts, {}).trades == (2, 2)


def test_money_is_exact_past_what_a_float_or_64_bits_hold():
    large = book((1, 123456789.123456, 98765.4321098765), (2, -123456789.123456, 98765.4321198765, 1e-9))
    exact = Decimal("123456789.123456") * Decimal("0.00001") - Decimal("1e-9")
    assert explain(book(), large, {}).profit[1] == exact


def test_long_fractions_add_up_in_pythons_default_precision():
    a = replace(BASE, units=BASE.units / 7, price=BASE.price / 3)
    found = causes(a, replace(BASE, units=BASE.units / 11, price=BASE.price / 13))
    assert [row[1] for row in found] == ["higher_prices", "scale"]


def test_symbols_are_matched_by_name_whatever_their_venue():
    a = book(
        (1, 10, 100, 0, 0), (1, 5, 50, 0, 1), (2, -10, 101, 0, 0), (3, -5, 52, 0, 1), symbols=("KO", "PG")
    )
    b = replace(a, symbol=1 - a.symbol, symbols=("PG.XNYS", "KO.XNYS"), price=a.price + (a.price == 52))
    assert causes(a, b) == [("price", None, 1, 5)]
    assert wording.as_json(explain(a, b, {}))["causes"][0]["first"]["symbol"] == "PG"
    with pytest.raises(BadInput, match="names no symbols"):
        explain(a, BASE, {})


def test_a_shift_of_zone_may_change_with_summer_time_and_hides_nothing_else():
    shifted = replace(
        BASE, time=BASE.time - HOUR * np.array([5, 5, 5, 4, 4, 4]), price=BASE.price + (BASE.price == 79)
    )
    assert causes(BASE, shifted) == [("timing", "time_zone", 3, 0), ("price", None, 1, 10)]


def test_sizes_of_another_rule_are_no_drift():
    a = book((1, 100, 10), (2, -100, 20), (3, 200, 10), (4, -200, 20))
    assert causes(a, book((1, 50, 10), (2, -50, 20), (3, 75, 10), (4, -75, 20))) == [("size", None, 2, -1750)]


QUIET = daily(*[(100, 102, 98, 101)] * 50)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ([(1, 20, 100), (5, -20, 100)], "size"),  # twice the size, on a first long fill, is no flip
        ([(1, 10, 100), (5, -10, 100.5)], "price"),  # between the last close and the open, but no gap
        ([(1, 10, 100), (9, -10, 100)], "timing"),
    ],
)
def test_no_reason_is_named_without_evidence(changed, cause):
    later = [(20, 10, 100), (25, -10, 100), (40, 10, 100), (45, -10, 100)]
    found = causes(book((1, 10, 100), (5, -10, 100), *later), book(*changed, *later), QUIET)
    assert [row[:2] for row in found] == [(cause, None)]


FILL = st.tuples(
    st.integers(0, 11),
    st.sampled_from([1, -1, 1, -1, 2, -2, 0.5, -0.25]),
    st.sampled_from([100, 101, 98, 102, 99.37, 100.001]),
    st.sampled_from([0, 0.01, 0.1, 1]),
    st.integers(0, 1),
)
ROUGH = daily(*[(100, 102, 98, 101), (101, 102, 100, 100), (98, 101, 97, 100)] * 4)


def worked_out(fills, marks):
    exact = ([Fraction(str(x)) for x in fill] for fill in fills)
    return sum(units * (marks[int(symbol)] - price) - fee for _, units, price, fee, symbol in exact)


@settings(max_examples=150)
@given(
    st.lists(FILL, max_size=12),
    st.lists(FILL, max_size=4),
    st.lists(FILL, max_size=4),
    st.booleans(),
    st.sampled_from([0, 0, 5]),
)
def test_the_causes_add_up_and_swapping_changes_only_sign_and_side(shared, own_a, own_b, with_bars, hours):
    a, b = (book(*shared, *own, symbols=("X", "Y")) for own in (own_a, own_b))
    b, market = replace(b, time=b.time + hours * HOUR), {"X": ROUGH, "Y": ROUGH} if with_bars else {}
    there, back = explain(a, b, market), explain(b, a, market)
    assert sum(cause.profit for cause in there.causes) == there.profit[1] - there.profit[0]
    if with_bars:
        assert there.profit == tuple(worked_out(shared + own, (100, 100)) for own in (own_a, own_b))
    other = {"only_a": "only_b", "only_b": "only_a", "a": "b", "b": "a"}
    assert back.profit == there.profit[::-1]
    assert {(c.cause, c.reason, c.side, c.follows, c.trades, c.profit) for c in there.causes} == {
        (other.get(c.cause, c.cause), c.reason, other.get(c.side), c.follows, c.trades, -c.profit)
        for c in back.causes
    }
    assert explain(a, a, market).same
    assert wording.verdict(there) and all(wording.first_time(cause, there) for cause in there.causes)
