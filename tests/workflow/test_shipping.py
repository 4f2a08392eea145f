"""What the container and the cluster rely on. The scripts in .ci run the real installs and the real Slurm."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml
from driving import User
from support import ROOT

from finazsm.files import locked

HOUR_NS = 3600 * 10**9
ROW = {"subjects": ["ORACLE"], "reference": "ORACLE", "bars": [200]}


@pytest.fixture(scope="module")
def launched(tmp_path_factory):
    """A campaign run by the image's entry point, from a launcher that started an hour ago."""
    user = User(tmp_path_factory.mktemp("launched"))
    user.plan(ROW)
    variables = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "FINAZSM_IMAGE": "an image",
        "FINAZSM_LAUNCHED_NS": str(time.time_ns() - HOUR_NS),
    }
    command = [ROOT / "docker" / "entrypoint", "campaign", "--plan", "mine.json"]
    subprocess.run(command, cwd=user.folder, env=user.env | variables, check=True)
    return user


def test_the_image_and_its_start_up_are_recorded_but_not_timed(launched):
    samples = pd.read_parquet(launched.campaign / "samples.parquet")
    assert launched.summary()["image"] == "an image"
    assert samples.container_startup_ns.between(HOUR_NS, 2 * HOUR_NS).all()
    assert samples.wall_ns.max() < HOUR_NS


def test_a_late_cluster_job_takes_no_lock_and_keeps_the_measured_case(launched):
    campaign, cases, started = launched.campaign, launched.cases(), launched.events("started")
    job = f"case:campaign={campaign.name},case={started[0]['case']}"
    with locked(campaign / ".lock"):
        launched.snakemake("--target-jobs", job, "--force", "--nolock", "--cores", 1, "--mode", "remote")
    assert (launched.cases(), launched.events("started")) == (cases, started)


def test_a_job_asks_for_a_whole_node_with_room_for_the_plans_limits(user):
    user.plan(ROW)
    user.env["BENCH_MEM_LIMIT"] = "20g"
    asked = "--plan", "mine.json", "--time-limit", "2h"
    done = user.finazsm("campaign", *asked, "--", "--dry-run", "--quiet", "host")
    jobs = [line for line in (done.stdout + done.stderr).splitlines() if "--exclusive" in line]
    assert len(jobs) == 1
    for job in jobs:
        assert 20 << 10 < int(re.search(r"mem_mb=(\d+)", job)[1]) < 22 << 10
        assert 120 < int(re.search(r"runtime=(\d+)", job)[1]) < 130
        assert "cpus_per_task=-1" in job


def test_slurms_plugin_can_choose_a_partition_for_a_job(user):
    partitions = pytest.importorskip("snakemake_executor_plugin_slurm.partitions")
    user.plan(ROW)
    user.env["SNAKEMAKE_SLURM_PARTITIONS"] = "partitions.yaml"
    done = user.finazsm("campaign", "--plan", "mine.json", "--", "--dry-run", "--quiet", "host")
    (count,) = set(re.findall(r"cpus_per_task=(-?\d+)", done.stdout + done.stderr))
    job = SimpleNamespace(resources={"cpus_per_task": int(count)})
    assert partitions.get_job_cpu_requirement(job) == (1, "task")


@pytest.mark.skipif(os.getuid() != 0, reason="only root can play the container's root")
def test_the_entry_point_becomes_the_owner_of_a_private_folder():
    """With only the capabilities that compose.yaml grants. `id` stands in for finazsm."""
    granted = "".join(f",+{name.lower()}" for name in compose()["cap_add"])
    limited = ["setpriv", "--bounding-set", f"-all{granted}", "--inh-caps", "-all"]
    if subprocess.run([*limited, "true"], check=False).returncode:
        pytest.skip("this root may not drop capabilities")
    with tempfile.TemporaryDirectory(dir="/tmp") as top:
        Path(top).chmod(0o755)
        Path(top, "finazsm").symlink_to(shutil.which("id"))
        (work := Path(top, "work")).mkdir(0o750)
        os.chown(work, 1234, 1234)
        variables = {"PATH": f"{top}:{os.environ['PATH']}", "FINAZSM_IMAGE": "an image"}
        command = [*limited, "sh", "-s", "--", "-u"]
        script = (ROOT / "docker" / "entrypoint").read_bytes()
        assert subprocess.check_output(command, input=script, cwd=work, env=variables) == b"1234\n"


def compose():
    return yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]["bench"]


def test_the_container_has_more_memory_than_a_sample():
    example = dict(re.findall(r"^(\w+)=(\d+)g$", (ROOT / ".env.example").read_text(), re.MULTILINE))
    service = compose()
    container, sample = (
        int(example[re.match(r"\$\{(\w+)", value)[1]])
        for value in (service["mem_limit"], service["environment"]["BENCH_MEM_LIMIT"])
    )
    assert container >= sample + 2
    assert service["memswap_limit"] == service["mem_limit"]
