"""The `snakemake` command's way into finazsm: what the rules' input functions ask of a campaign."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from typing import Any

from finazsm.campaign import resume, start
from finazsm.campaign.folder import BENCH, Campaign, find
from finazsm.campaign.process_lifetime import relayed
from finazsm.campaign.status import preparation, progress
from finazsm.campaign.watch import watching
from finazsm.cli.exits import reported_from_snakemake
from finazsm.errors import BadInput, say
from finazsm.plan.model import Case

KEYS = [field.name for field in fields(start.CampaignOptions)]
FINAL = ("samples.parquet", "campaign.json", "report.md", "report.html")


@contextmanager
def without_traceback() -> Iterator[None]:
    """Snakemake would wrap any exception of an input function, SystemExit too, in a traceback."""
    try:
        with reported_from_snakemake():
            yield
    except SystemExit as stop:
        os._exit(int(stop.code or 0))


def _unquoted(text: str) -> str:
    return text[1:-1] if text[:1] == text[-1:] and text.startswith(("'", '"')) else text


class Campaigns:
    """Those that one run of Snakemake has opened."""

    def __init__(self, config: Mapping[str, Any], typed: Sequence[str], is_main: Callable[[], bool]) -> None:
        """`typed` is --config as it was typed, before Snakemake read 2024_01 as the number 202401.

        `is_main` says whether this is the main process of a real run: only that one freezes or locks.
        """
        texts = dict(entry.split("=", 1) for entry in typed)
        self.config = {
            key: None if value is None else _unquoted(texts.get(key, str(value)))
            for key, value in config.items()
        }
        self.is_main = is_main
        self.held = ExitStack()  # until the process ends
        self.targets: dict[str | None, list[str]] = {}  # by plan
        self.opened: dict[str, Campaign] = {}
        self.places: dict[str, dict[str, int]] = {}  # by campaign, each case's place in the running order
        self.wanted: list[Campaign] = []

    def _options(self, plan: str | None) -> start.CampaignOptions:
        if unknown := self.config.keys() - set(KEYS):
            raise BadInput(f"--config has no key {min(unknown)!r}. Use {', '.join(KEYS)}.")
        if plan and (other := self.config.get("plan")) not in (None, plan):
            raise BadInput(
                f"campaign_{plan} runs the plan {plan}. For plan={other}, use the target campaign."
            )
        return start.CampaignOptions(**self.config | {"plan": plan or self.config.get("plan")})

    def __getitem__(self, name: str) -> Campaign:
        if name not in self.opened:
            with without_traceback():
                campaign = self.opened[name] = find(name)
                self.places[name] = {case: place for place, case in enumerate(campaign.cases)}
                if self.is_main():
                    self.held.enter_context(resume.running(campaign))
        return self.opened[name]

    @without_traceback()
    def target_files(self, plan: str | None) -> list[str]:
        """Of the campaign that --config asks for, whose plan freezes now if it is new."""
        if plan not in self.targets:
            options = self._options(plan)
            chosen = start.choose(options) if self.is_main() else start.existing(options)
            if chosen is None:
                say(f"{start.summary(start.draft(options))} A real run would freeze it.")
                self.targets[plan] = []
            else:
                name = chosen.path.name
                self.wanted.append(self[name])
                say(progress(self[name]))
                if notice := preparation(self[name]):
                    say(notice)
                self.targets[plan] = [*self.unmeasured(name), *(str(BENCH / name / file) for file in FINAL)]
        return self.targets[plan]

    def unmeasured(self, name: str) -> list[str]:
        """Finished cases are kept out of the graph, so nothing, not even --forceall, measures them again."""
        return [str(self[name].case_file(case.id)) for case in self[name].unfinished()]

    def case(self, wildcards: Any) -> Case:
        if wildcards.case not in (cases := self[wildcards.campaign].cases):
            with without_traceback():
                raise BadInput(
                    f"{wildcards.campaign} has no case {wildcards.case}. Its plan.json lists them."
                )
        return cases[wildcards.case]

    @without_traceback()
    def to_report(self) -> str:
        return str(find(self._options(None).campaign).path)

    def show_progress(self) -> None:
        for campaign in self.wanted if self.is_main() and not relayed() else ():
            self.held.enter_context(watching(campaign))

    @without_traceback()
    def conclude(self) -> None:
        """Print the answer, or fail: Snakemake is content even if a case's file has gone since its job."""
        for campaign in self.wanted if self.is_main() else ():
            if campaign.unfinished():
                say(f"finazsm: {progress(campaign)}. Run it again to finish it.")
                sys.exit(1)
            if not relayed():
                from finazsm.cli.closing import print_answer

                print_answer(campaign)
