"""Showing a running campaign's progress. It follows the log, so it sees a cluster's cases too."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from finazsm.campaign.folder import Campaign
from finazsm.campaign.status import Tally, described
from finazsm.errors import say, verbose
from finazsm.progress import Draw, drawing
from finazsm.words import duration

LOOK_S = 0.25
Step = Callable[[Tally, str], None]


def _line(tally: Tally, doing: str) -> None:
    count = f"[{tally.done + 1}/{tally.total}, about {duration(tally.seconds_left)} left] "
    say(count + doing if tally.left else doing)


def _on_bar(draw: Draw, tally: Tally, doing: str) -> None:
    left = f", about {duration(tally.seconds_left)} left" if tally.left else ""
    draw(tally.done, tally.total, f"{tally.done:,} of {tally.total:,} cases measured{left}\n{doing}")


def _follow(campaign: Campaign, tally: Tally, read: int, step: Step, ended: threading.Event) -> None:
    last = False
    while not last:
        last = ended.wait(LOOK_S)
        # What is wrong with the log is for the run to say.
        with suppress(OSError, ValueError), campaign.log.path.open("rb") as log:
            log.seek(read)
            for line in log.read().split(b"\n")[:-1]:
                read += len(line) + 1
                tally.note(event := json.loads(line))
                if event["event"] == "started":
                    step(tally, described(campaign.cases[event["case"]]))
                elif event["event"] == "finished" and not tally.left:
                    step(tally, "Writing the report.")
                elif event["event"] == "run":  # which may have set damaged cases aside
                    tally.recount()


@contextmanager
def watching(campaign: Campaign, bar: bool = False) -> Iterator[None]:
    """Show each case as it starts, in a `bar` if there is a terminal."""
    read = campaign.log.path.read_bytes().rfind(b"\n") + 1
    tally, ended = Tally(campaign), threading.Event()
    with ExitStack() as stack:
        if not bar:  # under plain Snakemake, whose handlers run outside any command of ours
            stack.enter_context(verbose())
        draw = stack.enter_context(drawing()) if bar else None
        step = partial(_on_bar, draw) if draw else _line
        follower = threading.Thread(target=_follow, args=(campaign, tally, read, step, ended), daemon=True)
        follower.start()
        stack.callback(follower.join)
        stack.callback(ended.set)
        yield
