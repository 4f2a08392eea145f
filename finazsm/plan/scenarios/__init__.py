"""The scenarios. Each is one record, beside the function that makes its cases."""

from finazsm.plan.scenarios import orders, search, series, single
from finazsm.plan.scenarios.cells import Scenario

__all__ = ["SCENARIOS", "USUAL", "Scenario"]

_EVERY = (*single.SCENARIOS, *series.SCENARIOS, *search.SCENARIOS, *orders.SCENARIOS)
SCENARIOS: dict[str, Scenario] = {one.id: one for one in sorted(_EVERY, key=lambda one: one.id)}
#: What an entry asks for if it names no scenario.
USUAL = single.BACKTESTS
