"""A progress bar in words, on standard error."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from finazsm.errors import say
from finazsm.words import duration

PLAIN_EVERY_S = 20  # between lines, where there is no terminal


@contextmanager
def bar(words: str, total: int, deadline: float = math.inf) -> Iterator[Callable[[], None]]:
    """Yields what to call after each step. Only then is it drawn: an animation would be a noisy neighbour."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    began = said = time.monotonic()
    shown = sys.stderr.isatty()
    columns = BarColumn(24), TextColumn("{task.description}", markup=False)
    progress = Progress(*columns, console=Console(stderr=True), auto_refresh=False, transient=True)
    task, done = progress.add_task(f"{words}: 0 of {total:,}", total=total), 0

    def advance() -> None:
        nonlocal done, said
        done, now = done + 1, time.monotonic()
        left = duration(max(min((now - began) / done * (total - done), deadline - now), 0))
        text = f"{words}: {done:,} of {total:,}, about {left} left"
        progress.update(task, completed=done, description=text, refresh=shown)
        if not shown and done < total and now - said > PLAIN_EVERY_S:
            said = now
            say(text)

    with progress if shown else nullcontext():
        yield advance
