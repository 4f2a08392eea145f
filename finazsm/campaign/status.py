"""How far a campaign has come."""

from pathlib import Path

from finazsm.campaign.folder import Campaign
from finazsm.campaign.log import Event
from finazsm.engines.registry import title
from finazsm.plan.model import Case
from finazsm.plan.work import Search
from finazsm.words import count, duration

PRIOR_S = 60  # the plan's estimate weighs as much as so many seconds of measured cases


class Tally:
    """The cases done and the time left, kept up event by event."""

    def __init__(self, campaign: Campaign) -> None:
        self.campaign, self.total = campaign, len(campaign.cases)
        self.started_ns: dict[str, int] = {}
        self.took_s: dict[str, float] = {}
        self.left: set[str] = set()
        for event in campaign.log.events():
            self.note(event)
        self.recount()

    def recount(self) -> None:
        self.left = self.campaign.cases.keys() - self.campaign.finished()

    def note(self, event: Event) -> None:
        if event["event"] == "started":
            self.started_ns[event["case"]] = event["at_ns"]
            self.left.add(event["case"])
        elif event["event"] == "finished":
            self.took_s[event["case"]] = max(0, event["at_ns"] - self.started_ns[event["case"]]) / 1e9
            self.left.discard(event["case"])

    @property
    def done(self) -> int:
        return self.total - len(self.left)

    @property
    def seconds_left(self) -> float:
        """The plan's estimate for the rest, scaled by how its estimates have fared on this machine."""
        cases = self.campaign.cases
        expected_s = sum(cases[case].estimate_s for case in self.took_s)
        pace = (PRIOR_S + sum(self.took_s.values())) / (PRIOR_S + expected_s)
        return pace * sum(cases[case].estimate_s for case in self.left)


def described(case: Case) -> str:
    who = f"{title(case.subject)} against {'itself' if case.is_control else title(case.reference)}"
    if case.is_heat:
        who = f"A heat of {count(len(case.adapters), 'engine')}"
    search = f" over {count(len(case.work.candidates), 'setting')}" if isinstance(case.work, Search) else ""
    assets = f" of {count(case.assets, 'asset')}" if case.assets else ""
    return f"{who}: {case.work.title}{search} on {case.bars:,} bars{assets}"


def progress(campaign: Campaign) -> str:
    tally = Tally(campaign)
    rest = f"about {duration(tally.seconds_left)} left" if tally.left else f"see {campaign.path}/report.md"
    return f"{campaign.id}: {tally.done:,} of {tally.total:,} cases measured; {rest}"


def preparation(campaign: Campaign) -> str | None:
    """Why no case starts yet. In a large plan the oracle works for minutes, and its jobs print nothing."""
    needed = {case.expected_name for case in campaign.unfinished() if case.has_oracle}
    missing = sum(not campaign.expected_file(name).exists() for name in needed)
    return (
        f"Before the first case, the oracle works out its expected outputs: {missing:,}." if missing else None
    )


def contaminated(campaign: Campaign) -> list[Path]:
    from finazsm.campaign.results import read_results

    results = read_results(campaign)
    spoiled = [one for one in results.outcomes if one.contamination.contaminated and one.case.timed]
    names = (
        row.case_id
        for one in spoiled
        for row in one.rows
        if not one.case.in_heats or (row.contaminated and row.method == one.case.method)
    )
    return [campaign.case_file(name) for name in dict.fromkeys(names)]
