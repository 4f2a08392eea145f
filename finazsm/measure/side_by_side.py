"""Many sample processes, each of which may fail without the others, and running a few of them at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from typing import Self

from finazsm.measure.child import Child, SampleResult
from finazsm.measure.messages import Step

LOOK_S = 0.01  # for which each of several processes is waited for in turn


class Process:
    """A sample process that begins when it is first needed, and is ended as soon as it fails or is done."""

    child: Child

    def __init__(self, start: Callable[[], AbstractContextManager[Child]]) -> None:
        self._start, self._stack = start, ExitStack()
        self.result: SampleResult | None = None  # once it has ended

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def begin(self) -> None:
        self.child = self._stack.enter_context(self._start())

    def reaches(self, step: Step, within_s: float = float("inf")) -> bool | None:
        reached = self.child.reaches(step, within_s)
        if reached is False or (reached and step is Step.ENDED):
            self._stack.close()
            self.result = self.child.result()
        return reached


#: A process, and what moves it along: that yields each step to be waited for.
Task = tuple[Process, Iterator[Step]]


def side_by_side(tasks: Iterable[Task], at_once: int, done: Callable[[], None] = lambda: None) -> None:
    """Carry out the tasks in their order, so many at a time. That of a process which has ended is over."""
    waiting, running = list(tasks), list[tuple[Process, Iterator[Step], Step]]()

    def advance(process: Process, steps: Iterator[Step]) -> None:
        if process.result is None and (step := next(steps, None)):
            running.append((process, steps, step))
        else:
            done()

    while waiting or running:
        while waiting and len(running) < at_once:
            advance(*waiting.pop(0))
        if running:
            process, steps, step = running.pop(0)
            if process.reaches(step, LOOK_S if running else float("inf")) is None:
                running.append((process, steps, step))
            else:
                advance(process, steps)
