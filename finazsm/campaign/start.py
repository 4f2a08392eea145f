"""Choosing a campaign: freezing a new plan, or checking that a frozen one can go on."""

import json
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from finazsm.campaign.folder import BENCH, Campaign, campaigns, find
from finazsm.errors import BadInput, say
from finazsm.files import atomic, file_digest, locked, write_text
from finazsm.home import is_plan_file
from finazsm.market.bars import Bars, save
from finazsm.measure.process import usable_cpus
from finazsm.plan.model import Plan, Slice
from finazsm.plan.schedule import digest
from finazsm.plan.settings import requested, settings
from finazsm.plan.universe import Universe
from finazsm.words import count, duration

Keep = Callable[[Slice, Bars], None]
STAMP = "%Y%m%dT%H%M%S"
NEW = "Start a new campaign for that (campaign=new, or --new)."
OPTIONS = {
    "quiet": "quiet",
    "time_limit_s": "time_limit",
    "mem_limit_bytes": "BENCH_MEM_LIMIT",
    "cpuset": "BENCH_CPUSET",
    "cpus": "BENCH_CPUS",
}


@dataclass(frozen=True)
class CampaignOptions:
    """What the user asked for. None means that the option was not given."""

    plan: str | None
    campaign: str | None = None  # "new", or an id
    data: str | None = None
    quiet: str | None = None
    time_limit: str | None = None

    @property
    def asked(self) -> dict[str, Any]:
        return requested(self.quiet, self.time_limit)


def draft(options: CampaignOptions, keep: Keep | None = None) -> Plan:
    """The plan that the options would freeze. `keep` is handed each of its slices."""
    from finazsm.plan.build import build  # the catalog is read only to freeze, never to resume
    from finazsm.plan.catalog import find_plan

    spec = find_plan(options.plan or "smoke")
    return build(spec, Universe.open(options.data), settings(spec.quiet, options.asked), keep)


def store(bars: Bars, path: Path) -> None:
    with atomic(path) as aside:
        save(bars, aside)


def summary(plan: Plan) -> str:
    cases = count(len(plan.cases), "case")
    skipped = (
        f" Parts left out, each with its reason: {len(plan.declarations):,}." if plan.declarations else ""
    )
    return f"Plan {plan.name}: {cases}, about {duration(plan.estimate_s)}.{skipped}"


def _plan_file_digest(plan: str | None) -> str | None:
    """A digest of what a plan file asks for, whatever its layout, and of the strategy files that it names."""
    if not (plan and is_plan_file(plan)):
        return None
    from finazsm.plan.catalog import find_plan

    named = sorted({one.id for entry in find_plan(plan).matrix for one in entry.named(())})
    files = [Path(name) for name in named if name.lower().endswith(".toml")]
    return digest(
        [json.loads(Path(plan).read_bytes()), [file.is_file() and file_digest(file) for file in files]]
    )


def existing(options: CampaignOptions) -> Campaign | None:
    """The campaign that the options resume, if they start none."""
    name = options.plan
    if name and is_plan_file(name):
        from finazsm.plan.catalog import find_plan

        name = find_plan(name).name
    if options.campaign == "new":
        return None
    if options.campaign is None:
        return next(reversed(campaigns(plan=name)), None)
    campaign = find(options.campaign)
    if campaign.path.parent.resolve() != BENCH.resolve():
        raise BadInput(f"{campaign.path} is not in {BENCH}, and only campaigns there are run. {NEW}")
    if name not in (None, campaign.plan.name):
        raise BadInput(
            f"{campaign.id} is a campaign of the plan {campaign.plan.name}, not {name}. Name that plan."
        )
    return Campaign(BENCH / campaign.path.name)


def choose(options: CampaignOptions) -> Campaign:
    with _bench_lock():
        asked = _plan_file_digest(options.plan)
        campaign = existing(options) or _freeze(partial(draft, options), asked)
    _check_options(campaign, options)
    if asked and (then := campaign.log.first().get("request_digest")) and then != asked:
        say(
            f"note: {options.plan}, or a strategy file in it, has changed since {campaign.id} froze. This "
            "run keeps to the frozen plan. For the new one, start a new campaign (campaign=new, or --new)."
        )
    return campaign


def freeze(drafted: Callable[[Keep], Plan]) -> Campaign:
    """A new campaign of the plan that `drafted` builds. It is given the way to keep each slice."""
    with _bench_lock():
        return _freeze(drafted, None)


def _bench_lock() -> AbstractContextManager[None]:
    BENCH.mkdir(parents=True, exist_ok=True)
    return locked(BENCH / ".lock")


def _stamp() -> str:
    """The time, or just after the newest campaign's if that is later: a new one must be the newest."""
    now = datetime.now(UTC)
    for newest in campaigns()[-1:]:
        with suppress(ValueError, OverflowError):  # a folder that only looks dated
            then = datetime.strptime(newest.path.name[-15:], STAMP).replace(tzinfo=UTC)
            now = max(now, then + timedelta(seconds=1))
    return now.strftime(STAMP)


def _freeze(drafted: Callable[[Keep], Plan], request_digest: str | None) -> Campaign:
    """Build the folder under a hidden name, so that a campaign exists whole or not at all."""
    staged = Campaign(BENCH / ".freezing")
    shutil.rmtree(staged.path, ignore_errors=True)
    try:
        plan = drafted(lambda part, bars: store(bars, staged.data_file(part.id)))
        usable_cpus(plan.settings)
        write_text(staged.plan_file, plan.to_json())
        (staged.path / "cases").mkdir()
        name = f"{plan.name}-{_stamp()}"
        digests = {"plan_digest": file_digest(staged.plan_file), "request_digest": request_digest}
        staged.log.append("frozen", id=name, **digests)
        staged.path.rename(BENCH / name)
    finally:
        shutil.rmtree(staged.path, ignore_errors=True)
    say(summary(plan))
    return Campaign(BENCH / name)


def _check_options(campaign: Campaign, options: CampaignOptions) -> None:
    plan = campaign.plan
    for name, value in options.asked.items():
        if value != (frozen := getattr(plan.settings, name)):
            raise BadInput(
                f"{campaign.id} froze with {OPTIONS[name]} {frozen or 'unset'}, not {value}. {NEW}"
            )
    if options.data is not None and (
        plan.data is None or Path(options.data).resolve() != Path(plan.data).resolve()
    ):
        raise BadInput(
            f"{campaign.id} froze on {plan.data or 'synthetic bars'}, not on {options.data}. {NEW}"
        )
