"""Which of the shared evaluators and the order manager this process has used, and when an entrant may not.

A sample process runs one adapter, so what it has used is that adapter's doing. No result is kept here.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from finazsm.errors import BadInput

SIGNALS, ORDERS = "signals", "orders"

_used: set[str] = set()
_untimed: list[str] = []  # the adapter's method that is running before the clock starts, if one is
note = _used.add


def used() -> str:
    """As a sample stores them: separated by spaces."""
    return " ".join(part for part in (SIGNALS, ORDERS) if part in _used)


@contextmanager
def barred_in(method: str) -> Iterator[None]:
    _untimed.append(method)
    try:
        yield
    finally:
        _untimed.pop()


def check_not_barred(asked: str) -> None:
    if _untimed:
        raise BadInput(
            f"{asked} was called in {_untimed[-1]}(), which can run before the clock starts. "
            "Call it in backtest() or signals()."
        )
