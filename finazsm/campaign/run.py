"""Running a campaign to its end, with Snakemake behind a progress bar."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from uuid import uuid4

from finazsm.campaign.folder import Campaign
from finazsm.campaign.process_lifetime import RELAYED, end_with
from finazsm.campaign.watch import watching
from finazsm.errors import BadInput, is_verbose, say
from finazsm.home import WORKFLOW

STATE = Path(".snakemake")


def command(campaign: Campaign, cluster: bool) -> list[str]:
    profile = WORKFLOW / "profiles" / ("slurm" if cluster else "default")
    options = ["--snakefile", str(WORKFLOW / "Snakefile"), "--workflow-profile", str(profile)]
    config = ["--config", f"campaign={campaign.path.name}"]
    return [sys.executable, "-P", "-m", "snakemake", "campaign", *options, *config]


def variables() -> dict[str, str]:
    """Snakemake cannot start without a cache to write to, and not every user has a home."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "snakemake")
    try:
        (cache := cache.expanduser()).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache).close()
    except (OSError, RuntimeError):
        return os.environ | dict.fromkeys(["XDG_CACHE_HOME", "MPLCONFIGDIR"], str(STATE.absolute() / "cache"))
    return dict(os.environ)


def run(campaign: Campaign, cluster: bool = False) -> None:
    """Return once every case is measured and the report is written. Otherwise raise, saying why."""
    log = STATE / "log" / f"{campaign.path.name}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    refusal = log.with_name(f"{uuid4().hex}.refusal").absolute()
    with log.open("ab") as details:
        snakemake = subprocess.Popen(
            command(campaign, cluster),
            env=variables() | {RELAYED: str(refusal)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=details,
            errors="replace",
            preexec_fn=partial(end_with, os.getpid()),
        )
    last = ""  # the last line printed, for a caller who was shown none
    try:
        with snakemake, watching(campaign, bar=True):
            try:
                for line in snakemake.stdout or ():
                    say(last := line.rstrip("\n"))
                snakemake.wait()
            finally:
                snakemake.terminate()
    except (KeyboardInterrupt, SystemExit):
        snakemake.wait()
        say(f"Stopped. {_resuming(campaign, cluster)}")
        raise
    if refusal.exists():
        message = os.fsdecode(refusal.read_bytes())
        refusal.unlink()
        if message:  # a full disk leaves the file empty
            raise BadInput(message)
    if snakemake.returncode or campaign.unfinished():
        reason = "" if is_verbose() else f"{last}\n"
        raise BadInput(f"{reason}The run broke off; {log} has the details. {_resuming(campaign, cluster)}")


def _resuming(campaign: Campaign, cluster: bool) -> str:
    again = f"finazsm campaign --campaign={campaign.path.name}{' --slurm' * cluster}"
    return f"{len(campaign.finished()):,} of {len(campaign.cases):,} cases are measured. To go on: {again}"
