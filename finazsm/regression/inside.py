"""An untimed run in a side's own process: what it loads and, if asked, where its time goes."""

import cProfile
import json
import os
import time
import warnings
from pathlib import Path
from statistics import median
from typing import Any

from finazsm.engines import registry
from finazsm.measure import failures, sample, software, variants
from finazsm.measure.timed import Runner
from finazsm.plan.model import COLD_MODES
from finazsm.plan.work import IndicatorSweeps
from finazsm.regression.profile import charged

PROFILE_S = 1.0


def _profile(runner: Runner, request: dict[str, Any]) -> dict[str, float]:
    """The median of a second's runs. Sides that share a core read their CPU time, as they do in turns."""
    clock = time.thread_time_ns if request["shares_core"] else time.perf_counter_ns
    profiler = cProfile.Profile(clock, 1e-9)
    repeats = runner.mode not in COLD_MODES and not isinstance(runner.work, IndicatorSweeps)
    bars = runner.first(Path(request["data"]), (lambda: None) if repeats else profiler.enable).bars
    profiler.disable()
    runs, began = [] if repeats else [charged(profiler.getstats(), request["home"])], time.monotonic()
    while repeats and time.monotonic() - began < PROFILE_S:
        profiler.clear()
        profiler.runcall(runner.prepare(variants.raised(bars, 1 + len(runs))))
        runs.append(charged(profiler.getstats(), request["home"]))
    return {name: median(run.get(name, 0) for run in runs) for name in set().union(*runs)}


def main(folder: str) -> None:
    warnings.simplefilter("ignore")
    request = json.loads(Path(folder, "request.json").read_text())
    found: dict[str, Any] = {}
    try:
        runner = sample.runner_of(request, registry.load(request["adapter"]))
        if request["profile"]:
            found["seconds"] = _profile(runner, request)
        else:
            runner.first(Path(request["data"]), lambda: None)
    except BaseException as error:
        found["error"] = failures.told(error, request["adapter"])
    Path(folder, "found.json").write_text(json.dumps(found | {"loaded": software.files()}))
    os._exit(0)
