"""Named figures that a function returns beside its trades, such as a win rate, for `regress`."""

import math
from collections.abc import Mapping
from datetime import timedelta
from numbers import Real
from typing import Any

DUST = 1e-9  # relative


def _numbers(named: Mapping[Any, Any]) -> dict[str, float]:
    """Those values that are numbers, or durations, which become seconds."""
    values = {name: v.total_seconds() if isinstance(v, timedelta) else v for name, v in named.items()}
    return {str(name): float(value) for name, value in values.items() if isinstance(value, Real)}


def split(returned: Any) -> tuple[Any, dict[str, float]]:
    """The trades and the figures of `trades, figures`, or of a dict that has numbers beside them."""
    if isinstance(returned, tuple) and len(returned) == 2 and isinstance(returned[1], Mapping):
        return returned[0], _numbers(returned[1])
    if isinstance(returned, dict) and (figures := _numbers(returned)):
        rest = {name: value for name, value in returned.items() if str(name) not in figures}
        if len(rest) == 1 and rest.keys() <= {"trades", "fills"}:
            return rest.popitem()[1], figures
    return returned, {}


def stated_by(result: Any) -> dict[str, float]:
    """Those of backtesting.py's stats or a vectorbt Portfolio, or the numbers in a dict of columns."""
    if type(result).__module__.partition(".")[0] == "vectorbt" and hasattr(result, "orders"):
        return _numbers(result.stats(silence_warnings=True))
    is_stats = getattr(result, "ndim", None) == 1 and "_trades" in result
    return _numbers(result) if is_stats or isinstance(result, dict) else {}


def changed(before: Mapping[str, float], after: Mapping[str, float]) -> dict[str, tuple[float, float | None]]:
    """Each figure that moved or went, with both values. A new one changes nothing that was there."""

    def same(old: float, new: float | None) -> bool:
        return new is not None and (
            math.isclose(old, new, rel_tol=DUST, abs_tol=1e-12) or (math.isnan(old) and math.isnan(new))
        )

    return {name: (old, after.get(name)) for name, old in before.items() if not same(old, after.get(name))}
