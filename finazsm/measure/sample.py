"""The sample process: one adapter, one run. It reports what it found, and is judged by its parent."""

import hashlib
import json
import os
import sys
import time
import traceback
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow

from finazsm import __version__
from finazsm.adapters import registry
from finazsm.adapters.protocol import Adapter, CacheMode, WrongShape
from finazsm.errors import BadInput
from finazsm.files import file_digest
from finazsm.home import PACKAGE
from finazsm.measure import host
from finazsm.measure.timed import measure
from finazsm.plan.flat import Shelf
from finazsm.plan.model import candidates_hash
from finazsm.plan.work import OnStrategy
from finazsm.plan.work.shapes import Output, output_mode

CANNOT_WRITE = 74  # the exit status for a fault of the disk, which is not the engine's


def _printed() -> int:
    """The size of the file that takes this process's standard output and error."""
    sys.stdout.flush()
    sys.stderr.flush()
    return os.fstat(1).st_size


def _versions(name: str, adapter: type[Adapter]) -> dict[str, str]:
    from importlib.metadata import version  # slow, and no part of the engine's start-up

    code = hashlib.sha256()
    for part in ("market", "trading", "strategy", "adapters", "plan/work", "measure"):
        for path in sorted((PACKAGE / part).rglob("*.py")):
            code.update(path.read_bytes())
    found = {"finazsm": f"{__version__}+{code.hexdigest()[:8]}", "numpy": np.__version__}
    found["pyarrow"] = pyarrow.__version__
    if file := registry.user_file(name):
        found[file.name] = file_digest(file)[:8]
    return found | {distribution: version(distribution) for distribution in adapter.distributions}


def _run(request: dict[str, Any]) -> tuple[dict[str, Any], Output]:
    adapter = registry.load(request["adapter"])
    startup_ns = time.monotonic_ns() - int(os.environ["FINAZSM_SPAWNED_NS"])
    work, mode = Shelf(**request["shelf"]).work(request["work"]), CacheMode(request["cache_mode"])
    terms, printed_from = work.terms, _printed()

    def make() -> Adapter:
        strategy = work.strategy if isinstance(work, OnStrategy) else None
        return adapter(terms, request["cores"]).expecting(strategy, request["symbols"])

    timed = measure(make, work, mode, Path(request["data"]))
    rss_peak_bytes, printed_to = host.rss_peak_bytes(), _printed()
    output = work.output(timed.result, timed.bars)
    found = {
        "startup_ns": startup_ns,
        "rss_peak_bytes": rss_peak_bytes,
        "printed": [printed_from, printed_to],
        "data_hash": timed.bars.data_hash(),  # afterwards, so that an altered input shows
        "formula_version": str(adapter.formula_version),
        "candidates_hash": candidates_hash(work),
        "execution_contract": terms.execution.value,
        "capital_policy": terms.capital_policy,
        "cache_mode": mode.value,
        "output_mode": output_mode(output),
        "host_fingerprint": host.fingerprint(),
        "versions": json.dumps(_versions(request["adapter"], adapter)),
        "settings": json.dumps(list(adapter.settings)),
        "conditions": json.dumps(host.conditions()),
    }
    return timed.times | found, output


def _told(error: BaseException, adapter: str) -> str:
    if isinstance(error, WrongShape):
        return f"returned the wrong shape: {error}"
    if isinstance(error, BadInput):
        return f"could not run: {error}"
    frames, own = traceback.extract_tb(error.__traceback__), registry.user_file(adapter)
    frame = next((f for f in reversed(frames) if own and Path(f.filename).name == own.name), frames[-1])
    hint = " (an adapter may not alter its input: copy it first)" if "read-only" in str(error) else ""
    place = f"{Path(frame.filename).name} line {frame.lineno}"
    return f"raised {type(error).__name__} at {place}: {str(error)[:500]}{hint}"


def main(folder: str) -> None:
    warnings.simplefilter("ignore")  # a library's warning is not the adapter printing
    request = json.loads(Path(folder, "request.json").read_text())
    output: Output = {}
    try:
        found, output = _run(request)
    except BaseException as error:  # a Rust panic and sys.exit are no Exception
        found = {"error": _told(error, request["adapter"])}
    try:
        # Not np.save, which can lose the end of an array to a full disk without raising.
        np.savez(Path(folder, "output.npz"), allow_pickle=False, **output)
        Path(folder, "found.json").write_text(json.dumps(found))
    except OSError:
        os._exit(CANNOT_WRITE)
    os._exit(0)  # tearing down an engine's objects can take longer than running it
