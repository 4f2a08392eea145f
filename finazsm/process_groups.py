"""Making a process group end with this process, even if this one gets SIGKILL."""

import fcntl
import os
import signal


def kill_on_close(reader: int, group: int) -> None:
    """Have the kernel send SIGKILL to the group on any input to a pipe, whose reading end the group holds.

    The only input there ever is, is the end of file when the writing end closes.
    """
    fcntl.fcntl(reader, fcntl.F_SETOWN, -group)
    fcntl.fcntl(reader, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(reader, fcntl.F_SETFL, os.O_ASYNC)
