"""The lock that keeps two finazsm processes on one machine from measuring at the same time."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from finazsm.errors import say
from finazsm.files import locked


@contextmanager
def machine(shared: bool = False) -> Iterator[None]:
    """Held while measuring. Untimed work holds it `shared`, and so keeps out only measurements."""
    path = Path(tempfile.gettempdir(), "finazsm-machine.lock")
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(path, wait=False, shared=shared))
        except BlockingIOError:
            say("Waiting for another finazsm on this machine to finish its case.")
            stack.enter_context(locked(path, shared=shared))
        yield
