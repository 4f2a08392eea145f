"""Everything that a report is made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from finazsm.judge.heats import Heats
from finazsm.judge.outcome import Outcome
from finazsm.plan.model import Case, Plan


@dataclass(frozen=True)
class Attempt:
    """One try at a case, as the campaign's log tells it."""

    number: int
    started_at_ns: int
    speedup: dict[str, Any] | None = None  # the fields of a Speedup; None if it was interrupted
    digest: str | None = None  # of the case file that it wrote
    duration_ns: int = 0


@dataclass(frozen=True)
class Results:
    id: str
    plan: Plan
    outcomes: list[Outcome]  # of the finished cases, in running order
    unfinished: list[Case]
    attempts: dict[str, list[Attempt]]  # by case, oldest first
    elapsed_ns: int  # summed over runs
    heats: Sequence[Heats] = ()  # by workload. Each that is finished also has its pairs among the outcomes

    def last_finished(self, case: Case) -> Attempt:
        return [attempt for attempt in self.attempts[case.id] if attempt.digest][-1]

    def distinct(self, column: str) -> list[Any]:
        """The values that a column takes anywhere in the campaign."""
        values = (row[column] for outcome in self.outcomes for row in outcome.rows)
        return [value for value in dict.fromkeys(values) if value is not None]
