"""The one error that is the user's to mend, and how every entry point reports it."""

import errno
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class BadInput(Exception):
    """Its message says what is wrong, where, and what to do. Commands print it and exit 2."""


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A question that offers the known name nearest to a mistyped one, or nothing."""
    from difflib import get_close_matches

    names = {name.lower(): name for name in known}
    return "".join(
        f"Did you mean {names[near]}?" for near in get_close_matches(typed[:100].lower(), names, 1)
    )


def say(message: str) -> None:
    """Progress and notes go to standard error, so that standard output holds only results."""
    print(message, file=sys.stderr, flush=True)


@contextmanager
def reported() -> Iterator[None]:
    """Turn what the user can mend into one message and an exit status."""
    try:
        yield
    except BadInput as error:
        say(f"finazsm: {error}")
        sys.exit(2)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "The disk is full: free some space" if full else "Mend that"
        where = f"{error.filename}: " if error.filename else ""
        say(f"finazsm: {where}{error.strerror or error}. {remedy}, and run the same command again.")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
