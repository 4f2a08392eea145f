"""What ties a run's processes together: finazsm, Snakemake and its jobs."""

import ctypes
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr

from finazsm.errors import reported

PR_SET_PDEATHSIG = 1
RELAYED = "FINAZSM_RELAYED"


def end_with(parent: int) -> None:
    """Have this process get SIGTERM when `parent` ends, however it ends."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() != parent:
        os._exit(128 + signal.SIGTERM)


def exit_on_sigterm() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def relayed() -> bool:
    """Under `finazsm campaign`, standard error goes to Snakemake's log, and standard output to the user."""
    return RELAYED in os.environ


@contextmanager
def to_the_user() -> Iterator[None]:
    """What is said or refused in this block is no chatter."""
    with redirect_stderr(sys.stdout if relayed() else sys.stderr), reported():
        yield
