"""Which closes the order manager is spared, and the order of priority."""

import pytest
from support import strategy_of

from finazsm.runtime import decisions
from finazsm.runtime.order_terms import by_priority


def program(long):
    return strategy_of(f'[rules]\nlong = "{long}"').program(2)


@pytest.mark.parametrize(
    ("rule", "screen"),
    [
        ("close > open", "close > open"),
        ("close > open and position < 1", "close > open"),
        ("close > open or held > 0", "True"),
        ("not (close > open or held > 0)", "not close > open"),
        ("not (close > open and held > 0)", "True"),
        ("close > open and held > 0 or volume > 5", "close > open or volume > 5"),
    ],
)
def test_a_screen_keeps_what_the_market_settles_of_a_rule(rule, screen):
    assert decisions.screens(program(rule)) == {decisions.LONG: program(screen).rules.long}


def test_a_signal_acts_if_any_rule_with_state_could_turn_out_false():
    both = decisions.LONG | decisions.EXIT_LONG
    (flat, *_), (flat_with_state, *_) = (
        decisions.acting_signals(False, False, unsettled) for unsettled in (0, decisions.EXIT_LONG)
    )
    assert both not in flat
    assert both in flat_with_state
    assert decisions.EXIT_LONG not in flat_with_state


def test_priorities_within_the_tie_of_a_neighbour_go_by_place():
    assert by_priority([1.0, 1.0000008, 5.0, 1.0000016, 0.5]) == [2, 0, 1, 3, 4]
