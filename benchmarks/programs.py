"""What it costs an engine to be a separate program: the C example against the same code through ctypes."""

import shlex
import subprocess
from pathlib import Path
from statistics import median

from figure import ROOT, Figure, Job, NotTaken, Row, Section

from finazsm.campaign.compare import compare
from finazsm.judge.samples import Sample
from finazsm.plan.model import ROLES
from finazsm.plan.settings import requested
from finazsm.plan.universe import Universe
from finazsm.words import nanoseconds

EXAMPLE = ROOT / "examples" / "programs" / "c"
MANY_BARS, FEW_BARS = 1_000_000, 500
#: Like the program, it writes into one buffer that it keeps, and hands back views of that.
THROUGH_CTYPES = """
import ctypes
from pathlib import Path

import numpy as np

import finazsm

ema_cross = ctypes.CDLL(Path(__file__).with_name("engine.so")).ema_cross
ema_cross.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p
ema_cross.restype, Settings = ctypes.c_int64, ctypes.c_int64 * 6
fills = np.empty(({bars}, 5), np.int64)
address = fills.ctypes.data


class Engine(finazsm.Adapter):
    def convert(self, bars):
        return bars, bars.close.ctypes.data, bars.open.ctypes.data, len(bars)

    def backtest(self, data, strategy):
        params, terms = strategy.params, self.terms
        settings = Settings(params["fast"], params["slow"], 1, terms.quantity, terms.fee_bps, 10_000)
        count = ema_cross(*data[1:], settings, address)
        return dict(zip(("bar", "side", "quantity", "price", "fee"), fills[:count].T))
"""


def built(folder: Path) -> tuple[str, str]:
    """The two adapters' names."""
    library = "-shared", "-fPIC", "-x", "c", EXAMPLE / "ema_cross.h"
    subprocess.run(["cc", "-O2", "-o", folder / "engine", EXAMPLE / "engine.c"], check=True)
    subprocess.run(["cc", "-O2", "-o", folder / "engine.so", *library], check=True)
    (folder / "adapter.py").write_text(THROUGH_CTYPES.format(bars=MANY_BARS))
    return f"program:{shlex.quote(str(folder / 'engine'))}", f"{folder}/adapter.py:Engine"


def run_ns(row: Sample) -> float:
    """Without what it waited for a core, which is a neighbour's doing."""
    return row.repeat_ns or row.net_ns()


def take(job: Job) -> list[Row]:
    (program, in_process), found = built(Path.cwd()), []
    for bars in (job.size(MANY_BARS, 2_000), FEW_BARS):
        entry = {"bars": [bars], "rounds": job.size(10, 1), "method": "turns"}
        outcome = compare(Universe(), requested("warn"), subjects=[program], reference=in_process, **entry)
        if not outcome.speedup.published:
            raise NotTaken(outcome.speedup.reason)
        for repeated in (False, True):
            rows = [row for row in outcome.rows if row.in_turns == repeated]
            ours, theirs = ([run_ns(row) for row in rows if row.role == role] for role in ROLES)
            found.append({"bars": bars, "repeated": repeated, "program_ns": ours, "ctypes_ns": theirs})
    return found


def cells(row: Row) -> dict[str, str]:
    pairs = list(zip(row["program_ns"], row["ctypes_ns"], strict=True))
    return {
        "Bars": f"{row['bars']:,}",
        "Runs": "Repeated" if row["repeated"] else "First",
        "As a program": nanoseconds(median(row["program_ns"])),
        "Through ctypes": nanoseconds(median(row["ctypes_ns"])),
        "Added": nanoseconds(median(a - b for a, b in pairs)).replace("-", "−"),
        "Ratio": f"{median(a / b for a, b in pairs):.2f}×",
    }


SECTION = Section(
    "Programs",
    """
    The [C example](../examples/programs/c) as [a program](reference/programs.md), against the same code
    called through ctypes: the medians of 10 rounds. On the short series the engine has next to nothing to do,
    so what is added there is the cost of one exchange.
    """,
    cells,
    [Figure("programs", 1, take)],
)
