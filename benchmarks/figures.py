"""Take the figures of docs/performance.md that are not yet in results/figures/, and write its tables.

Run it on an idle machine. Each figure is stored as soon as it is taken, so the same command goes on after an
interruption. To take one again, delete its file.
"""

import argparse
import json
import multiprocessing
import os
import platform
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import page
import psutil
from figure import ROOT, Figure, Job, NotTaken

import finazsm
from finazsm.engines.builtin import BUILTINS
from finazsm.errors import BadInput
from finazsm.files import temporary_folder, write_text
from finazsm.measure import host
from finazsm.words import duration

FIGURES = sorted(page.FIGURES, key=lambda figure: figure.order)
#: All that can move a figure.
MEASURED = ("finazsm", "catalog", "rules", "scripts", "Snakefile", "examples", "benchmarks")


def git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).rstrip()


def clean_commit() -> str:
    if changed := git("status", "--porcelain", "--", *MEASURED):
        raise NotTaken(f"A figure names its commit, so commit or undo these changes first:\n{changed}")
    if (package := Path(finazsm.__file__).resolve().parent) != ROOT / "finazsm":
        raise NotTaken(f"Python imports finazsm from {package}. Run `make install` here, and use that .venv.")
    return git("rev-parse", "--short=7", "HEAD")


def machine() -> dict[str, Any]:
    versions = {}
    for package in sorted({row.package for row in BUILTINS.values() if row.package}, key=str.lower):
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return {
        "processor": page.processor(host.fingerprint()),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "versions": {"Python": platform.python_version()} | versions,
    }


def store(figure: Figure, job: Job) -> None:
    began = time.monotonic()
    rows = figure.take(job)
    if not job.trial and git("diff", "--name-only", job.commit, "--", *MEASURED):
        raise NotTaken("The code changed while it was measured.")
    data = f" --{figure.needs} {figure.needs.upper()}" if figure.needs else ""
    record = {
        "commit": job.commit,
        "date": datetime.now(UTC).date().isoformat(),
        "machine": machine(),
        "command": f"python benchmarks/figures.py {figure.name}{data}",
        "seconds": round(time.monotonic() - began),
        "rows": rows,
    }
    job.refuse_paths(text := json.dumps(record, indent=1, ensure_ascii=False, allow_nan=False), "The figure")
    write_text(page.file_of(figure, job.results), text + "\n")


def _in_own_process(name: str, job: Job, folder: Path) -> None:
    os.chdir(folder)
    try:
        store(next(figure for figure in FIGURES if figure.name == name), job)
    except (NotTaken, BadInput) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def take(figure: Figure, job: Job) -> bool:
    """Whether it was stored. A new process, since one that holds engines and bars would slow the next."""
    with temporary_folder() as folder:
        process = multiprocessing.get_context("spawn").Process(
            target=_in_own_process, args=(figure.name, job, folder)
        )
        process.start()
        try:
            process.join()
        except KeyboardInterrupt:
            process.terminate()
            process.join()
            raise
    return process.exitcode == 0


def take_all(figures: list[Figure], results: Path, asked: argparse.Namespace) -> list[str]:
    """Returns the names of those that failed."""
    failed, deadline = [], time.monotonic() + 60 * asked.within
    for figure in figures:
        if time.monotonic() + 60 * figure.minutes > deadline:
            print(f"{figure.name}: left for another run, since it would end too late", flush=True)
            continue
        commit, began = "trial" if asked.trial else clean_commit(), time.monotonic()
        expected = "a trial" if asked.trial else f"about {duration(60 * figure.minutes)}"
        print(f"\n{figure.name}: {expected}", flush=True)
        if take(figure, Job(figure.name, commit, results, asked.stocks, asked.long, asked.trial)):
            print(page.shown(figure, results))
            print(f"{figure.name}: taken in {duration(time.monotonic() - began)}", flush=True)
        else:
            print(f"{figure.name}: FAILED", flush=True)
            failed.append(figure.name)
        if not asked.trial:
            page.write()
    return failed


def show_list(figures: list[Figure]) -> None:
    left = 0.0
    for figure in figures:
        if record := page.stored(figure, page.RESULTS):
            print(f"{figure.name:28} taken at {record['commit']}, in {duration(record['seconds'])}")
        else:
            left += 60 * figure.minutes
            print(f"{figure.name:28} to take: {duration(60 * figure.minutes):>6}; so far {duration(left)}")


def main() -> int:
    def existing(text: str) -> Path:
        if not Path(text).exists():
            raise argparse.ArgumentTypeError(f"{text} does not exist")
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="from --list, or a pattern like 'race-*'; by default all")
    add("--stocks", type=existing, metavar="DIR", help="the ten stocks, with KO.parquet among them")
    add("--long", type=existing, metavar="FILE", help="the long series")
    add("--within", type=float, default="inf", metavar="MINUTES", help="start none that should end later")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--list", action="store_true", help="only show each figure's state and rough duration")
    instead("--write", action="store_true", help="only write the tables")
    instead("--trial", action="store_true", help="run each at a toy size, and keep nothing")
    asked = parser.parse_args()
    for name in asked.names:
        if not any(fnmatchcase(figure.name, name) for figure in FIGURES):
            parser.error(f"no figure is called {name}. --list shows their names")
    chosen = [one for one in FIGURES if any(fnmatchcase(one.name, name) for name in asked.names or ["*"])]
    if asked.list:
        show_list(chosen)
        return 0
    wanted = [one for one in chosen if asked.trial or not (asked.write or page.stored(one, page.RESULTS))]
    for figure in wanted:
        if figure.needs and not getattr(asked, figure.needs):
            parser.error(f"{figure.name} needs --{figure.needs}. Give it, or name the figures to take")
    if asked.trial:
        with temporary_folder() as results:
            failed = take_all(wanted, results, asked)
            page.tables(results)  # it too could fail
    else:
        page.write()
        failed = take_all(wanted, page.RESULTS, asked)
    if failed:
        print(f"\nThese failed, and the same command tries them again: {', '.join(failed)}")
    return int(bool(failed))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except NotTaken as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. What was taken is kept, and the same command goes on.")
