"""What must be said beside an engine's figure, for the figure to be fair."""

from collections.abc import Collection, Iterable

from finazsm.engines.builtin import BUILTINS
from finazsm.engines.registry import identity
from finazsm.runtime.shared_code import ORDERS, SIGNALS
from finazsm.trading.contract import Execution
from finazsm.words import listed

OWN = "finazsm's own code, which records fills and keeps no per-bar portfolio state, such as an equity curve"
SHARED = {
    SIGNALS: "finazsm's shared evaluators worked out all or part of the signals for {}.",
    ORDERS: "finazsm's shared order manager made the orders for {}.",
}


def caveats_for(runs: Iterable[tuple[str, Collection[str]]]) -> list[str]:
    """For each run: its adapter, and its work's features as `capabilities.features` gives them."""
    named = ((adapter.partition("@")[0], features) for adapter, features in runs)
    rows = [(BUILTINS[name], features) for name, features in named if name in BUILTINS]
    own = list(dict.fromkeys(row.engine for row, has in rows if row.own and set(Execution) & set(has)))
    applying = (one.text for row, has in rows for one in row.caveats if set(one.executions) & set(has))
    ours = [f"{listed(own)} {'are' if len(own) > 1 else 'is'} {OWN}."] if own else []
    return ours + list(dict.fromkeys(applying))


def from_shared_code(runs: Iterable[tuple[str, str | None]]) -> list[str]:
    """For each run: its adapter, and its sample's `shared_code`. Forms that agree are named as one engine."""
    uses = [(identity(adapter), (parts or "").split()) for adapter, parts in dict.fromkeys(runs)]
    said = []
    for part, sentence in SHARED.items():
        users = [who for who, parts in uses if part in parts and not who.own]
        mixed = {who.engine for who, _ in uses if who not in users}
        if names := list(dict.fromkeys(who.title if who.engine in mixed else who.engine for who in users)):
            said.append(sentence.format(listed(names)))
    return said
