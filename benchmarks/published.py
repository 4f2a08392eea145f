"""The campaigns of results/published/. Each is a figure, and replaces the one that was last taken for it."""

import json
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pyarrow.parquet as pq
from figure import ROOT, Figure, Job, NotTaken, Order, Row

from finazsm.campaign.folder import Campaign, campaigns
from finazsm.campaign.verify import problems

METHOD = """
    They are in `results/published/`, with their samples and without their bars. `finazsm verify` on a
    folder recomputes every figure in it. A race's duration leaves out its first look at each engine, and
    its spans here are those of each engine's ratio to the reference.
"""
ORIGIN = "origin.json"  # in a published folder: its figure's name, commit and command, and perhaps a note
MOST_BYTES = 15 * 10**6
TOY_PLAN = {"name": "full", "quiet": "warn", "rounds": 1, "matrix": [{"subjects": ["FUSED"], "bars": [1000]}]}


def origins(results: Path) -> dict[Path, dict[str, str]]:
    files = sorted(results.glob(f"published/[!.]*/{ORIGIN}"))
    return {file.parent: json.loads(file.read_bytes()) for file in files}


def _files(folder: Path) -> list[Path]:
    return [file for file in folder.rglob("*") if file.is_file()]


def publish(campaign: Path, job: Job, command: str, note: str = "") -> None:
    """The copy is checked before the campaign that it replaces is removed."""
    shutil.rmtree(copy := Path("to-publish"), ignore_errors=True)
    shutil.copytree(campaign, copy, ignore=shutil.ignore_patterns("work", ".*"))
    origin = {"figure": job.name, "commit": job.commit, "command": command, "note": note}
    (copy / ORIGIN).write_text(json.dumps(origin, indent=1) + "\n")
    if found := problems(Campaign(copy)):
        raise NotTaken(f"The campaign does not verify: {found[0]}")
    for file in _files(copy):
        packed = file.suffix == ".parquet"
        text = str(pq.read_table(file).to_pydict()) if packed else file.read_text("utf-8", "replace")
        job.refuse_paths(text, str(file.relative_to(copy)))
    replaced = [folder for folder, one in origins(job.results).items() if one["figure"] == job.name]
    (kept := job.results / "published").mkdir(parents=True, exist_ok=True)
    Path(shutil.move(copy, kept / f".{campaign.name}")).rename(kept / campaign.name)
    for folder in replaced:
        shutil.rmtree(folder)
    total = sum(file.stat().st_size for file in _files(kept))
    print(f"The published campaigns take {total / 1e6:.1f} MB, and should stay under {MOST_BYTES / 1e6:.0f}.")


def full(job: Job) -> list[Row]:
    """It runs in a folder that outlasts an interruption, so that it resumes at the same commit."""
    folder = job.size(ROOT / "build" / f"full-{job.commit}", Path("full").resolve())
    avx2 = ROOT / ".venv-avx2"
    if not (job.trial or avx2.is_dir()):
        raise NotTaken("The full campaign needs the AVX2 build of VectorTA. Run `make avx2`.")
    folder.mkdir(parents=True, exist_ok=True)
    with chdir(folder):
        if not Path(avx2.name).is_symlink():
            Path(avx2.name).symlink_to(avx2)
        if job.trial:
            Path("toy.json").write_text(json.dumps(TOY_PLAN))
        target = job.size(["campaign_full"], ["campaign", "--config", "plan=toy.json"])
        snakemake = [sys.executable, "-m", "snakemake", "--snakefile", ROOT / "Snakefile", "--cores", "1"]
        if subprocess.run([*snakemake, *target], check=False).returncode:
            raise NotTaken(
                f"The campaign did not finish. It is in {folder}, and the same command resumes it."
            )
        (campaign,) = campaigns()
        publish(campaign.path, job, "snakemake --cores 1 campaign_full")
    shutil.rmtree(folder)
    return [{"campaign": campaign.path.name}]


FIGURES = [Figure("full", 90, full, order=Order.LAST)]
