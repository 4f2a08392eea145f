"""A campaign's folder, and finding one."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from finazsm.campaign import upgrade
from finazsm.campaign.log import Log, attempts
from finazsm.errors import BadInput
from finazsm.files import file_digest
from finazsm.plan.model import HEAT, Case, Plan

BENCH = Path("results/bench")
NAME = r"[\w\x80-\U0010ffff-]+"  # Python's \w lacks the vowel signs of scripts like Devanagari
ID = re.compile(rf"({NAME})-([0-9]{{8}}T[0-9]{{6}})")


@dataclass(frozen=True)
class Campaign:
    path: Path

    @property
    def plan_file(self) -> Path:
        return self.path / "plan.json"

    @property
    def log(self) -> Log:
        return Log(self.path / "attempts.jsonl")

    def case_file(self, case_id: str) -> Path:
        return self.path / "cases" / f"{case_id}.parquet"

    def data_file(self, slice_id: str) -> Path:
        return self.path / "work" / "data" / f"{slice_id}.arrow"

    def expected_file(self, name: str) -> Path:
        return self.path / "work" / "expected" / f"{name}.npz"

    def notes_file(self, heat: Case) -> Path:
        return self.path / "work" / "heats" / f"{heat.digest[:16]}.json"

    def other_heats(self, heat: Case) -> list[Path]:
        """The files of its workload's finished heats. Their names differ only in their numbers."""
        start, _, end = heat.id.rpartition(f"-{HEAT}{heat.heat:02}-")
        return sorted((self.path / "cases").glob(f"{start}-{HEAT}[0-9]*-{end}.parquet"))

    def _plan_text(self) -> str:
        if not self.plan_file.is_file():
            raise BadInput(f"{self.plan_file} is missing. Name a campaign's folder, like {BENCH}/<id>.")
        if file_digest(self.plan_file) != self.log.first().get("plan_digest"):
            raise BadInput(
                f"{self.plan_file} was altered after it froze. Restore it, or start a new campaign."
            )
        return self.plan_file.read_text(encoding="utf-8")

    @cached_property
    def plan(self) -> Plan:
        return upgrade.plan(json.loads(self._plan_text()))

    def plan_of(self, case_id: str) -> Plan:
        """The plan with only that case and its slice. Building thousands more would delay every job."""
        raw = json.loads(self._plan_text())
        raw["cases"] = [case for case in raw["cases"] if case["id"] == case_id]
        raw["slices"] = {case["slice"]: raw["slices"][case["slice"]] for case in raw["cases"]}
        return upgrade.plan(raw)

    @cached_property
    def id(self) -> str:
        """From the log, so that a copy under another name is still the same campaign."""
        return str(self.log.first()["id"])

    @cached_property
    def cases(self) -> dict[str, Case]:
        return {case.id: case for case in self.plan.cases}

    def finished(self) -> set[str]:
        return {file.stem for file in (self.path / "cases").glob("*.parquet")} & self.cases.keys()

    def unfinished(self) -> list[Case]:
        finished = self.finished()
        return [case for case in self.plan.cases if case.id not in finished]

    def damaged(self) -> list[Path]:
        """The case files that no logged attempt wrote."""
        finished = self.finished()  # before the log: a running case is logged, then appears
        tries = attempts(self.log.events())
        return [
            self.case_file(case)
            for case in sorted(finished)
            if file_digest(self.case_file(case)) not in {attempt.digest for attempt in tries.get(case, ())}
        ]

    def refuse_damage(self) -> None:
        if damaged := self.damaged():
            raise BadInput(
                f"{', '.join(map(str, damaged))}: damaged or altered since it was measured. "
                "Run the campaign again: it will set the file aside and measure that case afresh."
            )


def campaigns(root: Path = BENCH, plan: str | None = None) -> list[Campaign]:
    """Oldest first."""
    named = [
        (match[2], path)
        for path in root.glob("*")
        if (match := ID.fullmatch(path.name)) and plan in (None, match[1])
    ]
    return [Campaign(path) for _, path in sorted(named)]


def find(wanted: str | None = None) -> Campaign:
    """The campaign with that id or folder, or else the newest."""
    known = campaigns()
    if wanted is None:
        if not known:
            raise BadInput(f"There is no campaign in {BENCH}. Start one: finazsm campaign --plan smoke")
        return known[-1]
    for path in (BENCH / wanted, Path(wanted)):
        if (path / "plan.json").is_file():
            return Campaign(path)
    newest = ", ".join(campaign.path.name for campaign in known[-5:]) or "none"
    raise BadInput(f"Unknown campaign {wanted!r}. Use an id from {BENCH} (the newest: {newest}).")
