"""What every rule calls: job.py SNAKEMAKE_PID JOB CAMPAIGN_FOLDER [NAME]."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path

from finazsm.campaign import jobs
from finazsm.campaign.folder import Campaign
from finazsm.campaign.process_lifetime import end_with, relayed
from finazsm.cli.exits import exit_on_sigterm, reported_from_snakemake
from finazsm.measure.machine_lock import machine

snakemake_pid, job, folder, *names = sys.argv[1:]
campaign = Campaign(Path(folder))
exit_on_sigterm()
end_with(int(snakemake_pid))  # an orphan would disturb the next run

# A case takes the machine for itself. Other jobs may run side by side, but not beside any campaign's case.
with reported_from_snakemake(), nullcontext() if job == "case" else machine(shared=True):
    if job in ("data", "expected", "case"):
        getattr(jobs, job)(campaign, *names)
    else:
        from finazsm.campaign import results

        report = getattr(results, job)(campaign)
        if report and not relayed():  # `finazsm campaign` prints the path itself, after its summary
            print(report)

sys.stdout.flush()
os._exit(0)  # at once: unloading the libraries would lengthen every gap between cases
