"""The one error that is the user's to mend, notes for the user, and how every entry point reports both."""

import errno
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from finazsm.words import visible

EXIT_BAD_INPUT, EXIT_BUG = 2, os.EX_SOFTWARE  # never 1, which says that the answer is no
#: How the loader, Python and Arrow say that no address space is left for a library or a thread's stack.
NO_ADDRESS_SPACE = ("failed to map segment", "can't start new thread", "Failed to launch worker thread")

_verbose = False


class BadInput(Exception):
    """Its message says what is wrong, where, and what to do. Commands print it and exit 2."""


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


def _explained(error: BaseException) -> tuple[str, int]:
    """The message and the exit status."""
    if isinstance(error, BadInput):
        return str(error), EXIT_BAD_INPUT
    if out_of_memory(error):
        remedy = "Use fewer bars, symbols, trades or candidates, or give the command more memory."
        return f"Out of memory. {remedy}", EXIT_BAD_INPUT
    if isinstance(error, OSError):
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "The disk is full: free some space" if full else "Mend that"
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror or error}. {remedy}, and run the same command again.", EXIT_BAD_INPUT
    from traceback import format_exception

    details = "".join(format_exception(error)).rstrip()
    return f"An unexpected error. Please report it, with the command and this:\n{details}", EXIT_BUG


@contextmanager
def reported() -> Iterator[None]:
    """What a command runs in: notes are shown, and any failure becomes one message and an exit status."""
    with verbose():
        try:
            yield
        except (SystemExit, GeneratorExit):
            raise
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)
        except BaseException as error:  # a panic in a Rust extension is no Exception
            if isinstance(error, BrokenPipeError) and _reader_has_gone():
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python's last flush fails too
                sys.exit(128 + signal.SIGPIPE)
            message, status = _explained(error)
            say(f"finazsm: {message}")
            sys.exit(status)


def _reader_has_gone() -> bool:
    """Whether standard output is a pipe that nobody reads any more, as after `| head`."""
    import select

    output = select.poll()
    output.register(1, select.POLLERR)
    return bool(output.poll(0))
