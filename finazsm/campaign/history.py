"""Each case's ratio across campaigns."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from finazsm.campaign.folder import campaigns
from finazsm.campaign.results import read_results
from finazsm.errors import BadInput, say
from finazsm.judge.outcome import Outcome
from finazsm.plan.model import candidates_hash


@dataclass(frozen=True, order=True)
class Comparable:
    """What must be equal for two campaigns' ratios to be compared. The engines' versions may differ."""

    case_id: str
    host: str
    data_hash: str
    candidates_hash: str
    method: str


def history(root: Path, containing: str = "") -> dict[Comparable, list[tuple[str, Outcome]]]:
    """For each comparable case, the campaigns' ids and outcomes, oldest first."""
    lines: dict[Comparable, list[tuple[str, Outcome]]] = defaultdict(list)
    for campaign in campaigns(root):
        try:
            results = read_results(campaign)
        except BadInput as error:
            say(f"Left out: {error}")
            continue
        for outcome in results.outcomes:
            case, plan = outcome.case, results.plan
            if case.timed and containing in case.id:
                host = " and ".join(sorted({row.host_fingerprint or "unknown" for row in outcome.rows}))
                line = Comparable(
                    case.id,
                    host,
                    plan.slices[case.slice].data_hash,
                    candidates_hash(case.work),
                    case.method,
                )
                lines[line].append((results.id, outcome))
    return dict(sorted(lines.items()))
