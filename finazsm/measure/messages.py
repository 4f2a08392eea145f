"""What a sample process and its parent tell each other. They may run different Pythons, so it is all JSON."""

import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from finazsm.plan.flat import SharedInputs, flat
from finazsm.plan.model import Case, Plan
from finazsm.plan.work import Work
from finazsm.plan.work.shapes import Fingerprint


class Step(StrEnum):
    """A sample reports each step, and then waits to be told to go on."""

    READY = "ready"  # its engine is imported and warmed up
    RAN = "ran"  # its first run is over
    TURNED = "turned"  # in a heat, it has made one turn's repeats and has more to make
    REPEATED = "repeated"
    ENDED = "ended"  # its reply is written


@dataclass(frozen=True)
class Message:
    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        return cls(**json.loads(text))


@dataclass(frozen=True)
class Request(Message):
    """What a sample is to do."""

    adapter: str
    flat_work: dict[str, Any]
    shared_inputs: dict[str, Any]
    cache_mode: str
    cores: int
    data: str  # the file of bars
    timezone: str | None  # the user's, for a function that is given a DataFrame
    windows: list[tuple[int, int]] | None = None  # only these are run, with no warm-up, for their outputs
    once: bool = False  # in a heat: its first run is the one that takes turns
    settles: bool = False  # in a heat: it will repeat, as often as its own speed allows
    finds_share: bool = False  # afterwards, of its adapter's code in a run's time
    core: int | None = None  # on which both sides begin
    from_parent: int = -1  # the pipes' descriptors
    to_parent: int = -1
    other_side: int | None = None  # a socket, on which the two sides hand each other the turn

    @classmethod
    def of(cls, plan: Plan, case: Case, data: Path, adapter: str) -> Self:
        work = flat(case.work), asdict(SharedInputs.of([case.work]))
        zone = plan.read_options.get("timezone")
        return cls(adapter, *work, case.cache_mode, case.cores, str(data.absolute()), zone)

    def work(self) -> Work:
        return SharedInputs(**self.shared_inputs).work(self.flat_work)


@dataclass(frozen=True)
class Progress(Message):
    """A step that a sample has reached. After its first run, also what is needed to plan the repeats."""

    step: str
    repeat_cost_ns: int = 0  # of one more run, its preparation included
    elsewhere_share: float = 0  # of the run's time: asleep, or in other threads and processes
    needed_bars: int = 0  # fewer made the engine raise in the warm-up


@dataclass(frozen=True)
class Repeats(Message):
    """How a sample is to go on from its first run."""

    count: int = 0
    whole_turns: bool = False  # each side finishes a repeat before the other begins one
    patience_s: float = 0  # for the turn. The parent deals with a side that hangs
    one_core: bool = True  # otherwise the engine's own workers have room, and the wall clock times it
    trimmed: int = 0  # the bars that each window leaves out, if not as many as there are repeats
    turns: list[int] = field(default_factory=list)  # in a heat, how many it makes each time it is told to go
    rehearses: bool = False  # at the start of each of those, to refill the CPU's caches before the clock


@dataclass(frozen=True)
class Reply(Message):
    """What a sample found. Its output is in a file beside this."""

    columns: dict[str, Any]  # of the first run's row in the table of samples
    repeat_columns: dict[str, Any] = field(default_factory=dict)  # those that differ in the repeats' row
    fingerprints: list[Fingerprint] = field(default_factory=list)  # of each repeat's output
    both_levels: str = ""  # the rule that it applied to a bar that reaches a stop and a target
    files: dict[str, str] = field(default_factory=dict)  # the modules and libraries that it loaded, by path
