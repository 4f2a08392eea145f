"""Driving the commands as a user does, each in a folder and with a machine lock of its own."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
from support import ROOT

EVERY_JOB = """
import sys
from finazsm.campaign import jobs, results, resume, start
campaign = start.choose(start.CampaignOptions("mine.json", sys.argv[1] or None, sys.argv[2] or None))
with resume.running(campaign):
    for case in campaign.unfinished():
        jobs.case(campaign, case.id)
    results.derive(campaign)
"""


class User:
    def __init__(self, folder):
        self.folder = Path(folder)
        (self.folder / "tmp").mkdir(exist_ok=True)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("BENCH_")}
        self.env = inherited | {"TMPDIR": str(self.folder / "tmp")}

    def start(self, module, *arguments, **options):
        command = [sys.executable, "-m", module, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.folder, env=self.env, text=True, **pipes, **options)

    def run(self, module, *arguments, status=0, **options):
        process = self.start(module, *arguments, **options)
        out, err = process.communicate(timeout=600)
        assert "Traceback" not in out + err, out + err
        assert status is None or process.returncode == status, out + err
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def finazsm(self, *arguments, **options):
        return self.run("finazsm", *arguments, **options)

    def snakemake(self, *arguments, **options):
        return self.run("snakemake", "--snakefile", ROOT / "Snakefile", *arguments, **options)

    def compare(self, subject, reference, *more, status=0, bars=500, rounds=2):
        flags = "--json", "--on-noise", "warn", "--bars", bars, "--rounds", rounds, "--method", "alone"
        return json.loads(self.finazsm("compare", subject, reference, *flags, *more, status=status).stdout)

    def measure(self, *, new=False, data=None):
        """The jobs of mine.json in one process, for a test that is not about Snakemake."""
        command = [sys.executable, "-c", EVERY_JOB, "new" * new, data or ""]
        subprocess.run(command, cwd=self.folder, env=self.env, check=True, timeout=600)

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def plan(self, *matrix, **more):
        self.write("mine.json", json.dumps({"quiet": "warn", "rounds": 1, "matrix": matrix} | more))

    @property
    def campaign(self):
        return max((self.folder / "results" / "bench").glob("[!.]*"))

    def cases(self):
        return {file.name: file.read_bytes() for file in self.campaign.glob("cases/*.parquet")}

    def summary(self):
        return json.loads((self.campaign / "campaign.json").read_text())

    def events(self, kind):
        events = map(json.loads, (self.campaign / "attempts.jsonl").read_text().splitlines())
        return [event for event in events if event["event"] == kind]

    def processes(self):
        """Whatever still runs from this user's folder."""
        found = psutil.process_iter(["cwd", "status"])
        return [p for p in found if p.info["cwd"] == str(self.folder) and p.info["status"] != "zombie"]


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (answer := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return answer


def write_bars(path, bars):
    path.parent.mkdir(exist_ok=True)
    prices = {name: getattr(bars, name) / 10**bars.decimals for name in ("open", "high", "low", "close")}
    pd.DataFrame({"timestamp": pd.to_datetime(bars.timestamp), **prices, "volume": bars.volume}).to_csv(
        path, index=False
    )
