"""An untimed run in a side's own process: what it loads, and its answer or where its time goes."""

import cProfile
import json
import os
import time
import warnings
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from finazsm.engines import conformance, registry
from finazsm.engines.protocol import Adapter
from finazsm.market.bars import load
from finazsm.measure import failures, sample, software, windows
from finazsm.measure.messages import Request
from finazsm.measure.timed import TimedWork
from finazsm.plan.work import Backtest, Output
from finazsm.regression.profile import charged

PROFILE_S, FEWEST_RUNS = 1.0, 16


def _profile_first_run(timed: TimedWork, data: Path, home: str) -> dict[str, float]:
    """With its warm-up, where compiling shows."""
    profiler = cProfile.Profile()
    profiler.runcall(timed.first, data, lambda: None)
    return charged(profiler.getstats(), home)


def _profile_repeats(timed: TimedWork, data: Path, home: str) -> dict[str, float]:
    """The mean of some runs, by CPU time, since the two sides share a core as they do in turns."""
    profiler, runs = cProfile.Profile(time.thread_time_ns, 1e-9), list[dict[str, float]]()
    bars, began = timed.first(data, lambda: None).bars, time.monotonic()
    for window in windows.for_repeats(
        len(bars), windows.most_repeats(timed.work, len(bars), timed.warmed.needed_bars)
    ):
        profiler.clear()
        profiler.runcall(timed.on(window, bars)[1])
        runs.append(charged(profiler.getstats(), home))
        if time.monotonic() - began > PROFILE_S * (1 if len(runs) >= FEWEST_RUNS else 5):
            break
    return {name: fmean(run.get(name, 0) for run in runs) for name in set().union(*runs)}


def _answer(timed: TimedWork, data: Path, found: dict[str, Any]) -> Output:
    bars = load(data)
    adapter, run = timed.on(windows.Window(0, len(bars)), bars)
    output = {name: column.copy() for name, column in run().items()}
    found["figures"] = dict(adapter.figures) if isinstance(timed.work, Backtest) else {}
    return output


PROFILES = {"first_run": _profile_first_run, "repeats": _profile_repeats}
TASKS = ("answer", "drills", *PROFILES)  # "drills" is the answer, and then the conformance cases


def main(folder: str, home: str, task: str) -> None:
    """`home` is the side's tree."""
    warnings.simplefilter("ignore")
    request = Request.from_json(Path(folder, "request.json").read_text())
    found: dict[str, Any] = {}
    output: Output = {}
    adapter = None
    try:
        adapter = registry.load(request.adapter)
        timed, data = sample.timed_work(request, adapter), Path(request.data)
        if task in PROFILES:
            found["seconds"] = PROFILES[task](timed, data, home)
        else:
            output = _answer(timed, data, found)
        if task == "drills":
            _write(Path(folder), found, output, adapter)  # in case so few bars crash it
            found["drills"] = conformance.answers(request.adapter, adapter)
    except BaseException as error:
        found["error"] = failures.told(error, request.adapter)
    _write(Path(folder), found, output, adapter)
    os._exit(0)


def _write(folder: Path, found: dict[str, Any], output: Output, adapter: type[Adapter] | None) -> None:
    np.savez(folder / "output.npz", allow_pickle=False, **output)
    found["loaded"] = found.get("loaded", {}) | software.files(adapter)  # a program may have crashed since
    (folder / "found.json").write_text(json.dumps(found, default=float))
