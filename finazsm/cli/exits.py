"""How a program of ours ends: the `finazsm` command, a Snakemake job, and Snakemake's input functions."""

import errno
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from pathlib import Path

from finazsm.campaign.process_lifetime import RELAYED, relayed
from finazsm.errors import BadInput, out_of_memory, say, verbose

EXIT_BAD_INPUT, EXIT_BUG = 2, os.EX_SOFTWARE  # never 1, which says that the answer is no


def exit_on_sigterm() -> None:
    """By an exception, so that child processes and temporary folders are cleaned up."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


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


@contextmanager
def reported_from_snakemake() -> Iterator[None]:
    """`reported`, for the user and not for Snakemake's log. `campaign.run` raises a refusal as its own."""
    with redirect_stderr(sys.stdout if relayed() else sys.stderr), reported():
        try:
            yield
        except Exception as error:
            message, status = _explained(error)
            if relayed() and status == EXIT_BAD_INPUT:
                with suppress(OSError):  # on a full disk it is printed instead
                    Path(os.environ[RELAYED]).write_bytes(os.fsencode(message))
                    sys.exit(status)
            raise
