"""How far a campaign has come."""

from pathlib import Path

from finazsm.campaign.folder import Campaign
from finazsm.campaign.log import attempts
from finazsm.words import duration

PRIOR_S = 60  # the estimate is trusted as much as this long a run


def seconds_left(campaign: Campaign) -> float:
    """The plan's estimate for the rest, scaled by how its estimates have fared on this machine."""
    tries = attempts(campaign.log.events())
    done = {case: all_[-1].duration_ns / 1e9 for case, all_ in tries.items() if all_[-1].digest}
    pace = (PRIOR_S + sum(done.values())) / (PRIOR_S + sum(campaign.cases[case].estimate_s for case in done))
    return pace * sum(case.estimate_s for case in campaign.unfinished())


def progress(campaign: Campaign) -> str:
    done, total = len(campaign.finished()), len(campaign.cases)
    rest = (
        f"about {duration(seconds_left(campaign))} left" if done < total else f"see {campaign.path}/report.md"
    )
    return f"{campaign.id}: {done:,} of {total:,} cases measured; {rest}"


def preparation(campaign: Campaign) -> str | None:
    """Why no case starts yet. In a large plan the oracle works for minutes, and its jobs print nothing."""
    needed = {case.workload for case in campaign.unfinished() if case.has_oracle}
    missing = sum(not campaign.expected_file(workload).exists() for workload in needed)
    return (
        f"Before the first case, the oracle works out its expected outputs: {missing:,}." if missing else None
    )


def contaminated(campaign: Campaign) -> list[Path]:
    from finazsm.campaign.results import read_results

    outcomes = read_results(campaign).outcomes
    return [
        campaign.case_file(o.case.id)
        for o in outcomes
        if o.contamination.contaminated and o.case.scenario != "B00"
    ]
