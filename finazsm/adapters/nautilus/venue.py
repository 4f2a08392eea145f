"""What both of Nautilus's engines are given: the clock and the venue's terms.

One unit of the currency is one tick, so that prices and money are whole numbers whatever the data's
decimals. Bar i lasts from minute i to minute i + 1 after 1970, where Nautilus's clock begins.
"""

from typing import Any

import numpy as np

from finazsm.adapters.nautilus.deciders import whole
from finazsm.errors import BadInput
from finazsm.market.bars import Bars
from finazsm.trading.contract import Execution, Terms

MINUTE_NS = 60_000_000_000
LATENCY_NS = 1
INSTRUMENT = "ASSET.SIM"
BAR_TYPE = f"{INSTRUMENT}-1-MINUTE-LAST-EXTERNAL"
CURRENCY = "TICK"
BALANCE = 10**12
MAX_POSITION = 10**13  # in ticks; Nautilus's Money ends at 1.7 × 10^13

SETTINGS = (
    "Prices are whole ticks, bars are stamped a minute apart, and volume is enough for any order.",
    "For next_open, each open is a quote, orders take 1 ns, and bar_execution is off.",
    "The account is a frozen margin account, and risk checks are bypassed: no order is refused.",
    "Logging, contingent orders, GTD orders and the portfolio's bar_updates are off.",
    "A FeeModel in integers rounds each fee half-even to a tick.",
    "The cache keeps one bar and one quote.",
)


def check_size(bars: Bars, terms: Terms) -> None:
    """A gain or loss beyond its Money would abort the Rust engine's process."""
    highest = int(bars.high.max())
    if terms.quantity * highest > MAX_POSITION:
        raise BadInput(
            f"{terms.quantity:,} units at {highest:,} ticks are more money than Nautilus can count. "
            f"Use a quantity of at most {MAX_POSITION // highest:,}, or fewer decimals."
        )


def depth(terms: Terms) -> int:
    """Every bar's volume and every quote's size. A quarter of it must fill the largest order, a flip."""
    return 8 * terms.quantity


def closing_times(bars: Bars, first: int = 0) -> Any:
    """For bars numbered from `first`."""
    return np.arange(first + 1, first + len(bars) + 1, dtype=np.uint64) * np.uint64(MINUTE_NS)


def opening_times(bars: Bars, first: int = 0) -> Any:
    """The moments at which the orders sent at the closes before reach the venue."""
    return closing_times(bars, first) - np.uint64(MINUTE_NS - LATENCY_NS)


def bar_at(time: int) -> int:
    return (time - 1) // MINUTE_NS


def interleaved(opens: list[Any], closes: list[Any]) -> list[Any]:
    events = opens + closes
    events[::2], events[1::2] = opens, closes
    return events


def venue_options(terms: Terms) -> dict[str, bool]:
    return {
        "frozen_account": True,
        "support_contingent_orders": False,
        "support_gtd_orders": False,
        "bar_execution": terms.execution is Execution.SAME_CLOSE,
    }


def fee(quantity: Any, price: Any, fee_bps: int) -> int:
    """The built-in models work in floats, and round differently from one version to the next."""
    return round(whole(quantity) * whole(price) * fee_bps, -4) // 10_000  # an int rounds half-even
