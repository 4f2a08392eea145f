"""attempts.jsonl: what happened to a campaign, one event a line.

Each line holds the digest of the one before, so that a removed or edited line shows.
"""

import hashlib
import json
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from finazsm.errors import BadInput
from finazsm.files import locked
from finazsm.report.results import Attempt

Event = dict[str, Any]


def _link(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()[:16]


@dataclass(frozen=True)
class Log:
    path: Path

    def append(self, event: str, **fields: Any) -> None:
        """Under a lock and at an explicit offset, because appending is not atomic on NFS."""
        with locked(self.path.with_name(".attempts.lock")):
            self.path.touch()
            with self.path.open("r+b") as file:
                # What follows the last line end was torn by a crash or a full disk.
                whole = file.read().rpartition(b"\n")[0]
                entry = {"event": event, "at_ns": time.time_ns(), **fields}
                file.seek(len(whole) + bool(whole))
                file.write(json.dumps(entry | {"after": _link(whole.rpartition(b"\n")[2])}).encode() + b"\n")
                file.truncate()
                file.flush()
                os.fsync(file.fileno())

    def first(self) -> Event:
        return next(self._checked())

    def events(self) -> list[Event]:
        return list(self._checked())

    def starts(self, case_id: str) -> int:
        """How many attempts the case has had, without parsing the other cases' lines."""
        wanted = case_id.encode()
        lines = (line for line in self.path.read_bytes().split(b"\n")[:-1] if wanted in line)
        return len(attempts([json.loads(line) for line in lines]).get(case_id, ()))

    def _checked(self) -> Iterator[Event]:
        remedy = "Restore it from a copy, or start a new campaign."
        if not self.path.is_file():
            raise BadInput(f"{self.path} is missing. {remedy}")
        before = b""
        for number, line in enumerate(self.path.read_bytes().split(b"\n")[:-1], 1):
            try:
                event = json.loads(line)
                follows = event["after"] == _link(before)
            except (ValueError, KeyError, TypeError):
                follows = False
            if not follows:
                raise BadInput(f"{self.path} was altered at or just before line {number}. {remedy}")
            yield event
            before = line
        if not before:
            raise BadInput(f"{self.path} is empty. {remedy}")


def attempts(events: list[Event]) -> dict[str, list[Attempt]]:
    by_case: dict[str, list[Attempt]] = defaultdict(list)
    for event in events:
        if event["event"] == "started":
            by_case[event["case"]].append(Attempt(event["attempt"], event["at_ns"]))
        elif event["event"] == "finished":
            tries = by_case[event["case"]]
            took = event["at_ns"] - tries[-1].started_at_ns
            tries[-1] = replace(tries[-1], speedup=event["speedup"], digest=event["digest"], duration_ns=took)
    return dict(by_case)


def elapsed_ns(events: list[Event]) -> int:
    """Each run lasts from its own event to the last one before the next run's."""
    steps = pairwise(events)
    return sum(max(0, now["at_ns"] - before["at_ns"]) for before, now in steps if now["event"] != "run")
