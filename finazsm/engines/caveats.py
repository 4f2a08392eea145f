"""What must be said beside an engine's figure, for the figure to be fair."""

from collections.abc import Collection, Iterable

from finazsm.engines.builtin import BUILTINS
from finazsm.trading.contract import Execution
from finazsm.words import listed

OWN = "finazsm's own code, which records fills and keeps no per-bar portfolio state, such as an equity curve"


def caveats_for(runs: Iterable[tuple[str, Collection[str]]]) -> list[str]:
    """For each run: its adapter, and its work's features as `capabilities.features` gives them."""
    named = ((adapter.partition("@")[0], features) for adapter, features in runs)
    rows = [(BUILTINS[name], features) for name, features in named if name in BUILTINS]
    own = list(dict.fromkeys(row.engine for row, has in rows if row.own and set(Execution) & set(has)))
    applying = (one.text for row, has in rows for one in row.caveats if set(one.executions) & set(has))
    ours = [f"{listed(own)} {'are' if len(own) > 1 else 'is'} {OWN}."] if own else []
    return ours + list(dict.fromkeys(applying))
