import os
import shlex
import signal
import sys
from functools import cache
from pathlib import Path

from finazsm.campaign.folder import NAME
from finazsm.cli.snakemake_inputs import Campaigns

campaigns = Campaigns(
    config,
    workflow.config_settings.config_args,
    is_main=lambda: workflow.is_main_process and workflow.executor_plugin is not None and not workflow.dryrun,
)

CAMPAIGN = "results/bench/{campaign}"
# exec makes the job Snakemake's own child, so that it can end when Snakemake does.
JOB = "exec " + shlex.join([sys.executable, "-P", str(Path(workflow.basedir, "scripts", "job.py")), str(os.getpid())])


wildcard_constraints:
    campaign=NAME,


def cancel_once(*_):
    """Have Snakemake cancel a cluster's jobs, undisturbed by the next signal."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


onstart:
    # Lines that no --quiet level removes, and that would bury the campaign's own progress.
    noise = ("Select jobs to", "Execute ", "--keep-incomplete")
    logger.addFilter(lambda record: not str(record.msg).startswith(noise))
    # Left to itself, Snakemake answers SIGTERM by waiting for its jobs.
    if workflow.local_exec:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        # Each finished job leaves a timer of the rate limiter that wakes the scheduler for ever, during cases.
        # No option turns the limiter off, and with a long --max-jobs-per-timespan its timers delay the exit.
        workflow.scheduler.job_rate_limiter = None
    else:
        signal.signal(signal.SIGTERM, cancel_once)
        signal.signal(signal.SIGINT, cancel_once)
    campaigns.show_progress()


onsuccess:
    # The answer is the last thing printed, so Snakemake's own closing lines are left out.
    logger.addFilter(lambda record: not str(record.msg).startswith(("Complete log", "Elapsed time")))
    campaigns.conclude()
