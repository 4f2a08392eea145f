"""The progress bar, on standard error. Like any note, it shows only within `errors.verbose`."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from finazsm.errors import is_verbose, say
from finazsm.words import duration, visible

PLAIN_EVERY_S = 20  # between lines, where there is no terminal

Draw = Callable[[int, int, str], None]  # the steps done, all steps, and the text beside the bar


@contextmanager
def drawing() -> Iterator[Draw | None]:
    """Yields what draws the bar, or None if there is no terminal. What `say` prints meanwhile goes above it.

    It is redrawn only when called: an animation would take CPU time from what is being measured.
    """
    if not (is_verbose() and sys.stderr.isatty()):
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn
    from rich.table import Column

    console = Console(stderr=True, soft_wrap=True)
    columns = BarColumn(24), TextColumn("{task.description}", markup=False, table_column=Column())
    progress = Progress(*columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False)
    task = progress.add_task("", visible=False)

    def draw(done: int, total: int, text: str) -> None:
        progress.update(
            task, completed=done, total=total, description=visible(text), visible=True, refresh=True
        )

    if not console.is_interactive:
        yield None
        return
    with progress:
        yield draw


@contextmanager
def bar(words: str, total: int, deadline: float = math.inf) -> Iterator[Callable[[], None]]:
    """A bar of equal steps, with the time that is left. Yields what to call after each step."""
    began = said = time.monotonic()
    done = 0

    def advance() -> None:
        nonlocal done, said
        done, now = done + 1, time.monotonic()
        left = duration(max(min((now - began) / done * (total - done), deadline - now), 0))
        text = f"{words}: {done:,} of {total:,}, about {left} left"
        if draw:
            draw(done, total, text)
        elif done < total and now - said > PLAIN_EVERY_S:
            said = now
            say(text)

    with drawing() as draw:
        if draw:
            draw(0, total, f"{words}: 0 of {total:,}")
        yield advance
