"""The one error that is the user's to mend, and notes for the user."""

import errno
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from finazsm.words import visible

#: How the loader, Python and Arrow say that no address space is left for a library or a thread's stack.
NO_ADDRESS_SPACE = ("failed to map segment", "can't start new thread", "Failed to launch worker thread")

_verbose = False


class BadInput(Exception):
    """Its message says what is wrong, where, and what to do. Commands print it and exit 2."""


class NeedsFlag(BadInput):
    """A file cannot be read until the user gives its encoding, decimal mark or order of dates."""


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A question that offers the known name nearest to a mistyped one, or nothing."""
    from difflib import get_close_matches

    names = {name.lower(): name for name in known}
    return "".join(
        f"Did you mean {names[near]}?" for near in get_close_matches(typed[:100].lower(), names, 1)
    )


def is_verbose() -> bool:
    return _verbose


@contextmanager
def verbose(on: bool = True) -> Iterator[None]:
    """The one switch for notes and progress bars, in every thread. It is off unless a caller turns it on."""
    global _verbose
    before, _verbose = _verbose, on
    try:
        yield
    finally:
        _verbose = before


def say(message: str) -> None:
    """Progress and notes go to standard error, so that standard output holds only results."""
    if _verbose:
        print(visible(message), file=sys.stderr, flush=True)


def out_of_memory(error: BaseException) -> bool:
    """Whether this error, or one that led to it, is for lack of memory. NumPy and Arrow raise MemoryError."""
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
        return True
    if any(words in str(error) for words in NO_ADDRESS_SPACE):
        return True
    return error.__cause__ is not None and out_of_memory(error.__cause__)
