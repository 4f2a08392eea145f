"""Resuming a campaign: checking that its data and adapters are unchanged, and clearing up after a crash."""

import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from finazsm.campaign.folder import Campaign
from finazsm.campaign.log import elapsed_ns
from finazsm.engines import environment, registry
from finazsm.engines.builtin import BUILTINS
from finazsm.errors import BadInput, say
from finazsm.files import file_digest, locked
from finazsm.plan.universe import Universe, data_folder

OR_NEW = "or start a new campaign (campaign=new, or --new)."


def _check_data(campaign: Campaign) -> None:
    """Files with equal digests need no reading. A file that was saved again may still hold the same bars."""
    data, sources = campaign.plan.data, campaign.plan.sources
    if data is None or not (Path(data).exists() or campaign.unfinished()):
        return
    files = {data_folder(data) / name: digest for source in sources for name, digest in source.files.items()}
    if all(file.is_file() and file_digest(file) == digest for file, digest in files.items()):
        return
    series = Universe.of(campaign.plan).series if Path(data).exists() else {}
    for source in sources:
        if source.symbol not in series or series[source.symbol].bars.data_hash() != source.data_hash:
            raise BadInput(
                f"{source.symbol} in {data} has changed or gone since {campaign.id} froze. "
                f"Put the old bars back, {OR_NEW}"
            )


def check_loading(campaign: Campaign, adapters: Iterable[str]) -> None:
    """Each loaded when the plan froze. If one no longer does, stop, and record no failure of its engine."""
    for adapter in adapters:
        try:
            environment.abilities(adapter)
        except BadInput as error:
            raise BadInput(
                f"{campaign.id} needs {adapter}, which no longer loads. {error}\n"
                f"Put it back as it was and run the same command again, {OR_NEW}"
            ) from None


def _may_be_gone(adapter: str) -> bool:
    """Whether it needs `check_loading`. This quick look spares importing every engine at each start."""
    name, place = environment.split(adapter)
    if place is None and name in BUILTINS:
        return True  # the full check is as quick
    try:
        environment.interpreter(adapter)
    except BadInput:
        return True
    file = registry.user_file(name)
    return not file.is_file() if file else place is None and name not in registry.plugins()


def _set_damaged_cases_aside(campaign: Campaign) -> None:
    for file in campaign.damaged():
        aside = campaign.path / "damaged" / f"{file.stem}.{file_digest(file)[:8]}.parquet"
        aside.parent.mkdir(exist_ok=True)
        file.rename(aside)
        say(f"{file} was damaged. It is now in {aside.parent}, and its case will be measured again.")


def _derived_whole(campaign: Campaign) -> bool:
    """Judged by their contents, since dates do not survive every copy or clock."""
    from finazsm.campaign.results import read_table

    try:
        summary = json.loads((campaign.path / "campaign.json").read_bytes())
        return (
            summary["n_cases"] == len(campaign.cases)
            and summary["elapsed_ns"] == elapsed_ns(campaign.log.events())
            and all(file_digest(campaign.path / name) == digest for name, digest in summary["files"].items())
            and len(read_table(campaign.path / "samples.parquet")) == summary["n_samples"]
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return False


def _tidy(campaign: Campaign) -> None:
    """Delete half-written files, and mend dates in the future, for which Snakemake would fail a job."""
    now = time.time()
    for path in list(campaign.path.rglob("*")):
        if path.match(".*.partial"):
            path.unlink(missing_ok=True)
        elif path.exists() and path.stat().st_mtime > now:
            os.utime(path)


@contextmanager
def running(campaign: Campaign) -> Iterator[None]:
    """Hold the campaign's lock, after checking it and clearing up whatever an earlier run left."""
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(campaign.path / ".lock", wait=False))
        except BlockingIOError:
            raise BadInput(
                f"{campaign.id} is already running. Wait for that run, or stop it first."
            ) from None
        _check_data(campaign)
        needed = {side for case in campaign.unfinished() for side in case.adapters}
        check_loading(campaign, filter(_may_be_gone, sorted(needed)))
        (campaign.path / "cases").mkdir(exist_ok=True)
        _tidy(campaign)
        _set_damaged_cases_aside(campaign)
        if campaign.unfinished():
            campaign.log.append("run")
        elif not _derived_whole(campaign):
            for name in ("campaign.json", "samples.parquet"):
                (campaign.path / name).unlink(missing_ok=True)
        yield
