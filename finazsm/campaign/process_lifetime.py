"""What ties a run's processes together: finazsm, Snakemake and its jobs."""

import ctypes
import os
import signal

PR_SET_PDEATHSIG = 1
RELAYED = "FINAZSM_RELAYED"  # `campaign.run` sets it to the file in which to leave a refusal's message


def end_with(parent: int) -> None:
    """Have this process get SIGTERM when `parent` ends, however it ends."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() != parent:  # it ended before the request was made
        signal.raise_signal(signal.SIGTERM)


def relayed() -> bool:
    """Under `finazsm campaign`, standard error goes to Snakemake's log, and standard output to the user."""
    return RELAYED in os.environ
