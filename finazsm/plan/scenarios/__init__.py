"""One function per scenario: from a catalog entry to the work that it asks for."""

from finazsm.plan.scenarios import search, series, single
from finazsm.plan.scenarios.cells import Scenario

SCENARIOS: dict[str, Scenario] = {
    "B00": single.backtests,
    "B01": single.indicators,
    "B02": single.backtests,
    "B03": series.assets,
    "B04": series.windows,
    "B05": series.timeframes,
    "B06": search.sweeps,
    "B07": single.backtests,
    "B08": single.indicators,
    "B09": search.indicator_sweeps,
    "B10": search.walk_forward,
}
