"""Choosing a campaign: freezing a new plan, or checking that a frozen one can go on."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from finazsm.campaign.folder import BENCH, Campaign, campaigns, find
from finazsm.errors import BadInput, say
from finazsm.files import atomic, file_digest, locked, write_text
from finazsm.home import is_plan_file
from finazsm.market.bars import Bars, save
from finazsm.measure.process import usable_cpus
from finazsm.plan.market import Market, data_folder
from finazsm.plan.model import Plan, Slice
from finazsm.plan.settings import requested, settings
from finazsm.words import duration

NEW = "Start a new campaign for that (campaign=new, or --new)."
OPTIONS = {
    "quiet": "quiet",
    "time_limit_s": "time_limit",
    "mem_limit_bytes": "BENCH_MEM_LIMIT",
    "cpuset": "BENCH_CPUSET",
    "cpus": "BENCH_CPUS",
}


@dataclass(frozen=True)
class Request:
    """What the user asked for. None is "not said"."""

    plan: str | None
    campaign: str | None = None  # "new", or an id
    data: str | None = None
    quiet: str | None = None
    time_limit: str | None = None

    @property
    def asked(self) -> dict[str, Any]:
        return requested(self.quiet, self.time_limit)


def draft(request: Request, into: Campaign | None = None) -> Plan:
    """The plan that the request would freeze. Its slices are stored `into` a folder, if one is given."""
    from finazsm.plan.build import build  # the catalog is read only to freeze, never to resume
    from finazsm.plan.catalog import find_plan

    def keep(part: Slice, bars: Bars) -> None:
        if into:
            store(bars, into.data_file(part.id))

    spec = find_plan(request.plan or "smoke")
    return build(spec, Market.open(request.data), settings(spec.quiet, request.asked), keep)


def store(bars: Bars, path: Path) -> None:
    with atomic(path) as aside:
        save(bars, aside)


def summary(plan: Plan) -> str:
    cases, declarations = len(plan.cases), len(plan.declarations)
    return (
        f"Plan {plan.name}: {cases:,} cases, about {duration(plan.estimate_s)}; declarations: {declarations}."
    )


def existing(request: Request) -> Campaign | None:
    """The campaign that the request resumes, if it starts none."""
    name = request.plan
    if name and is_plan_file(name):
        from finazsm.plan.catalog import find_plan

        name = find_plan(name).name
    if request.campaign == "new":
        return None
    if request.campaign is None:
        return next(reversed(campaigns(plan=name)), None)
    campaign = find(request.campaign)
    if campaign.path.parent.resolve() != BENCH.resolve():
        raise BadInput(f"{campaign.path} is not in {BENCH}, and only campaigns there are run. {NEW}")
    if name not in (None, campaign.plan.name):
        raise BadInput(
            f"{campaign.id} is a campaign of the plan {campaign.plan.name}, not {name}. Name that plan."
        )
    return Campaign(BENCH / campaign.path.name)


def choose(request: Request) -> Campaign:
    BENCH.mkdir(parents=True, exist_ok=True)
    with locked(BENCH / ".lock"):
        campaign = existing(request) or _freeze(request)
    _check_request(campaign, request)
    return campaign


def _freeze(request: Request) -> Campaign:
    """Build the folder under a hidden name, so that a campaign exists whole or not at all."""
    staged = Campaign(BENCH / ".freezing")
    shutil.rmtree(staged.path, ignore_errors=True)
    try:
        plan = draft(request, staged)
        usable_cpus(plan.settings)
        write_text(staged.plan_file, plan.to_json())
        (staged.path / "cases").mkdir()
        now, taken = datetime.now(UTC), {campaign.path.name[-15:] for campaign in campaigns()}
        while (stamp := f"{now:%Y%m%dT%H%M%S}") in taken:
            now += timedelta(seconds=1)
        name = f"{plan.name}-{stamp}"
        staged.log.append("frozen", id=name, plan_digest=file_digest(staged.plan_file))
        staged.path.rename(BENCH / name)
    finally:
        shutil.rmtree(staged.path, ignore_errors=True)
    say(summary(plan))
    return Campaign(BENCH / name)


def _check_request(campaign: Campaign, request: Request) -> None:
    plan = campaign.plan
    for name, value in request.asked.items():
        if value != (frozen := getattr(plan.settings, name)):
            raise BadInput(
                f"{campaign.id} froze with {OPTIONS[name]} {frozen or 'unset'}, not {value}. {NEW}"
            )
    if request.data is not None and (
        plan.data is None or Path(request.data).resolve() != Path(plan.data).resolve()
    ):
        raise BadInput(
            f"{campaign.id} froze on {plan.data or 'synthetic bars'}, not on {request.data}. {NEW}"
        )


def _check_data(campaign: Campaign) -> None:
    """Equal bytes settle it at once. Other bytes may still be the same bars."""
    data, sources = campaign.plan.data, campaign.plan.sources
    if data is None or not (Path(data).exists() or campaign.unfinished()):
        return
    files = {data_folder(data) / name: digest for source in sources for name, digest in source.files.items()}
    if all(file.is_file() and file_digest(file) == digest for file, digest in files.items()):
        return
    series = Market.open(data).series if Path(data).exists() else {}
    for source in sources:
        if source.symbol not in series or series[source.symbol].bars.data_hash() != source.data_hash:
            raise BadInput(
                f"{source.symbol} in {data} has changed or gone since {campaign.id} froze. "
                "Put the old bars back, or start a new campaign (campaign=new, or --new)."
            )


@contextmanager
def running(campaign: Campaign) -> Iterator[None]:
    """Be the one run of a campaign, with whatever an earlier run left behind put right."""
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(campaign.path / ".lock", wait=False))
        except BlockingIOError:
            raise BadInput(
                f"{campaign.id} is already running. Wait for that run, or stop it first."
            ) from None
        _check_data(campaign)
        (campaign.path / "cases").mkdir(exist_ok=True)
        for leftover in campaign.path.rglob(".*.partial"):
            leftover.unlink(missing_ok=True)
        for file in campaign.damaged():
            aside = campaign.path / "damaged" / f"{file.stem}.{file_digest(file)[:8]}.parquet"
            aside.parent.mkdir(exist_ok=True)
            file.rename(aside)
            say(f"{file} was damaged. It is now in {aside.parent}, and its case will be measured again.")
        if campaign.unfinished():
            campaign.log.append("run")
        yield
