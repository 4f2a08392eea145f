import heapq
import os
import shlex
import signal
import sys
from pathlib import Path

from finazsm.campaign.folder import NAME
from finazsm.campaign.snakemake_inputs import Wiring

wiring = Wiring(
    config,
    workflow.config_settings.config_args,
    in_charge=lambda: workflow.is_main_process and workflow.executor_plugin is not None and not workflow.dryrun,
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


def next_jobs(scheduler):
    """Snakemake weighs every ready job again at each turn, which takes longer than a small case."""
    return heapq.nlargest(workflow.cores, workflow.dag.ready_jobs, key=lambda job: job.priority)


onstart:
    # Lines that no --quiet level removes, and that would bury the campaign's own progress.
    noise = ("Select jobs to", "Execute ", "--keep-incomplete")
    logger.addFilter(lambda record: not str(record.msg).startswith(noise))
    # Left to itself, Snakemake answers SIGTERM by waiting for its jobs.
    if workflow.local_exec:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        # The rate limiter's timers keep an idle Snakemake at 15 % of a core. No setting turns it off.
        workflow.scheduler.job_rate_limiter = None
        type(workflow.scheduler).open_jobs = property(next_jobs)
    else:
        signal.signal(signal.SIGTERM, cancel_once)
        signal.signal(signal.SIGINT, cancel_once)
    wiring.started()


onsuccess:
    wiring.ended()
