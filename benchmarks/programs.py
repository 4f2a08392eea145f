"""What it costs an engine to be a separate program: the C example against the same code through ctypes.

python benchmarks/programs.py [--bars 1000000] [--rounds 10]

The long series gives the ratio. On the short one the engine has next to nothing to do, so the difference
is what an exchange adds to a run.
"""

import argparse
import shlex
import subprocess
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from finazsm.campaign.compare import compare
from finazsm.judge.samples import Sample
from finazsm.plan.model import ROLES
from finazsm.plan.settings import requested
from finazsm.plan.universe import Universe
from finazsm.reading.options import ReadOptions

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "programs" / "c"
FEW_BARS = 500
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


def built(folder: Path, bars: int) -> tuple[str, str]:
    """The two adapters' names."""
    library = "-shared", "-fPIC", "-x", "c", EXAMPLE / "ema_cross.h"
    subprocess.run(["cc", "-O2", "-o", folder / "engine", EXAMPLE / "engine.c"], check=True)
    subprocess.run(["cc", "-O2", "-o", folder / "engine.so", *library], check=True)
    (folder / "adapter.py").write_text(THROUGH_CTYPES.format(bars=max(bars, FEW_BARS)))
    return f"program:{shlex.quote(str(folder / 'engine'))}", f"{folder}/adapter.py:Engine"


def microseconds(row: Sample) -> float:
    """Without what it waited for a core, which is a neighbour's doing."""
    return (row.repeat_ns or (row.wall_ns or 0) - (row.runqueue_wait_ns or 0)) / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bars", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=10)
    asked = parser.parse_args()
    with TemporaryDirectory() as folder:
        program, in_process = built(Path(folder), asked.bars)
        print(f"{'bars':>9} {'runs':8} {'program':>10} {'ctypes':>10} {'added':>10} {'ratio':>6}")
        for bars in (asked.bars, FEW_BARS):
            sides = {"subjects": [program], "reference": in_process}
            entry = {"bars": [bars], "rounds": asked.rounds, "method": "turns"}
            outcome = compare(Universe.open(None, ReadOptions()), requested("warn", None), **sides, **entry)
            if failed := [row.error or row.divergence for row in outcome.rows if row.failed]:
                raise SystemExit(failed[0])
            for runs, in_turns in (("first", False), ("repeated", True)):
                rows = [row for row in outcome.rows if row.in_turns == in_turns]
                ours, theirs = ([microseconds(row) for row in rows if row.role == role] for role in ROLES)
                pairs = list(zip(ours, theirs, strict=True))
                times = median(ours), median(theirs), median(a - b for a, b in pairs)
                ratio = median(a / b for a, b in pairs)
                print(f"{bars:9,} {runs:8}", *(f"{time:7,.0f} µs" for time in times), f"{ratio:6.3f}")


if __name__ == "__main__":
    main()
