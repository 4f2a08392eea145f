"""What every rule calls: job.py SNAKEMAKE_PID JOB CAMPAIGN_FOLDER [NAME]."""

import sys

from finazsm.campaign.jobs import main

main(*sys.argv[1:])
