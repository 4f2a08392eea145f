"""What the Snakemake rules ask of a campaign. It imports no Snakemake, and starts no job."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import fields
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from finazsm.campaign import resume, start
from finazsm.campaign.folder import BENCH, Campaign, find
from finazsm.campaign.process_lifetime import relayed, to_the_user
from finazsm.campaign.status import preparation, progress
from finazsm.campaign.watch import watching
from finazsm.errors import BadInput, say
from finazsm.plan.model import Case

P = ParamSpec("P")
T = TypeVar("T")
KEYS = [field.name for field in fields(start.CampaignOptions)]
FINAL = ("samples.parquet", "campaign.json", "report.md", "report.html")


def plainly(function: Callable[P, T]) -> Callable[P, T]:
    """Snakemake would wrap any exception of an input function, SystemExit too, in a traceback."""

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            with to_the_user():
                return function(*args, **kwargs)
        except SystemExit as stop:
            os._exit(int(stop.code or 0))

    return wrapper


def _unquoted(text: str) -> str:
    return text[1:-1] if text[:1] == text[-1:] and text.startswith(("'", '"')) else text


class Wiring:
    def __init__(
        self, config: Mapping[str, Any], typed: Sequence[str], in_charge: Callable[[], bool]
    ) -> None:
        """`typed` is --config as it was typed, before Snakemake read 2024_01 as the number 202401.

        `in_charge` says whether this is the main process of a real run: only that one freezes or locks.
        """
        texts = dict(entry.split("=", 1) for entry in typed)
        self.config = {
            key: None if value is None else _unquoted(texts.get(key, str(value)))
            for key, value in config.items()
        }
        self.in_charge = in_charge
        self.held = ExitStack()  # until the process ends
        self.targets: dict[str | None, list[str]] = {}
        self.opened: dict[str, Campaign] = {}
        self.places: dict[str, dict[str, int]] = {}
        self.cores: dict[str, int] = {}
        self.askers: dict[str, str] = {}  # for each expected output, a case that needs it
        self.wanted: list[Campaign] = []

    def _options(self, plan: str | None) -> start.CampaignOptions:
        if unknown := self.config.keys() - set(KEYS):
            raise BadInput(f"--config has no key {min(unknown)!r}. Use {', '.join(KEYS)}.")
        given = {key: self.config.get(key) for key in KEYS}
        if plan and given["plan"] not in (None, plan):
            raise BadInput(
                f"campaign_{plan} runs the plan {plan}. For plan={given['plan']}, use the target campaign."
            )
        return start.CampaignOptions(**given | {"plan": plan or given["plan"]})

    def _open(self, name: str) -> Campaign:
        if name not in self.opened:
            campaign = self.opened[name] = find(name)
            self.places[name] = {case: place for place, case in enumerate(campaign.cases)}
            self.cores[name] = max(case.cores for case in campaign.plan.cases)
            if self.in_charge():
                self.held.enter_context(resume.running(campaign))
        return self.opened[name]

    @plainly
    def campaign(self, plan: str | None) -> list[str]:
        """The files that a campaign target wants."""
        if plan not in self.targets:
            options = self._options(plan)
            chosen = start.choose(options) if self.in_charge() else start.existing(options)
            if chosen is None:
                say(f"{start.summary(start.draft(options))} A real run would freeze it.")
                self.targets[plan] = []
            else:
                name = chosen.path.name
                self.wanted.append(self._open(name))
                say(progress(self._open(name)))
                if notice := preparation(self._open(name)):
                    say(notice)
                self.targets[plan] = [*self.unmeasured(name), *(str(BENCH / name / file) for file in FINAL)]
        return self.targets[plan]

    @plainly
    def unmeasured(self, name: str) -> list[str]:
        """Finished cases are kept out of the graph, so nothing, not even --forceall, measures them again."""
        campaign = self._open(name)
        return [str(campaign.case_file(case.id)) for case in campaign.unfinished()]

    @plainly
    def case(self, wildcards: Any) -> Case:
        cases = self._open(wildcards.campaign).cases
        if wildcards.case not in cases:
            raise BadInput(f"{wildcards.campaign} has no case {wildcards.case}. Its plan.json lists them.")
        return cases[wildcards.case]

    def case_inputs(self, wildcards: Any) -> list[str]:
        case, campaign = self.case(wildcards), self._open(wildcards.campaign)
        files = [campaign.data_file(case.slice)]
        if case.has_oracle:
            files.append(campaign.expected_file(case.expected_name))
            self.askers[str(files[-1])] = case.id
        return [str(file) for file in files]

    @plainly
    def asker(self, expected: str, name: str) -> str:
        """A case whose expected output that file is."""
        if expected not in self.askers:
            campaign = self._open(name)
            self.askers |= {str(campaign.expected_file(c.expected_name)): c.id for c in campaign.plan.cases}
        return self.askers[expected]

    def cpus(self, wildcards: Any) -> int:
        """Enough for any case, and the same for all, so that one node is still one host."""
        plan = self._open(wildcards.campaign).plan
        return max(
            plan.settings.cpus or 1, max(plan.settings.cpuset or [0]) + 1, self.cores[wildcards.campaign]
        )

    def mem_mb(self, wildcards: Any) -> int:
        """Room for a sample at its limit and the harness's outputs, so that Slurm never ends a case first."""
        limit = self._open(wildcards.campaign).plan.settings.mem_limit_bytes
        return 1024 + ((limit + 2 * self.case(wildcards).estimate_bytes) >> 20)

    def minutes(self, wildcards: Any) -> int:
        """Time for a slow node, and for the harness to give up on a sample that hangs."""
        limits = self._open(wildcards.campaign).plan.settings
        seconds = 4 * self.case(wildcards).estimate_s + limits.time_limit_s + limits.quiet_wait_s
        return 5 + int(seconds / 60)

    def priority(self, wildcards: Any) -> int:
        """Higher runs earlier: the plan's order, and all below the preparing jobs' 0."""
        return -1 - self.places[wildcards.campaign][wildcards.case]

    def started(self) -> None:
        for campaign in self.wanted if self.in_charge() and not relayed() else ():
            self.held.enter_context(watching(campaign))

    @plainly
    def ended(self) -> None:
        """Snakemake is content once its own jobs are done, even if a case's file has gone meanwhile."""
        for campaign in self.wanted if self.in_charge() else ():
            if campaign.unfinished():
                say(f"finazsm: {progress(campaign)}. Run it again to finish it.")
                sys.exit(1)

    @plainly
    def reported_campaign(self) -> str:
        return str(find(self._options(None).campaign).path)
