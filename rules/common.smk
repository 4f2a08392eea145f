import os
import shlex
import sys
from pathlib import Path

from finazsm.campaign.wiring import Wiring

wiring = Wiring(
    config,
    in_charge=lambda: workflow.is_main_process and workflow.executor_plugin is not None and not workflow.dryrun,
)

CAMPAIGN = "results/bench/{campaign}"
# exec makes the job Snakemake's own child, so that it can end when Snakemake does.
JOB = "exec " + shlex.join([sys.executable, "-P", str(Path(workflow.basedir, "scripts", "job.py")), str(os.getpid())])


wildcard_constraints:
    campaign=r"[\w-]+",


onstart:
    # Two lines a job that no --quiet level removes, and that would bury the campaign's own progress.
    logger.addFilter(lambda record: not str(record.msg).startswith(("Select jobs to", "Execute ")))
    # The rate limiter's timers keep an idle Snakemake at 15 % of a core. No setting turns it off.
    if workflow.local_exec:
        workflow.scheduler.job_rate_limiter = None
