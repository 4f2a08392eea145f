"""How long a race takes, how narrow its intervals are, and how well two races agree.

    python benchmarks/race.py --races 2 -- examples/strategies/macd.toml --data KO.parquet

What follows `--` is for `finazsm race`. With `--itself ENGINE`, that engine races itself under two names,
and the script counts the intervals that miss the true ratio of 1.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

from noise import neighbour

from finazsm.campaign.race_plan import FIRST_LOOK
from finazsm.engines.registry import canonical

TWINS = """
from finazsm.engines import registry

class One(registry.load({engine!r})):
    capabilities = ("exits", "shares", "portfolio")

class Two(One):
    pass
"""


@dataclass(frozen=True)
class Raced:
    answer: dict[str, Any]
    first_table_s: float
    seconds: float

    @property
    def pairs(self) -> dict[tuple[str, str], dict[str, Any]]:
        """Those with an interval."""
        return {(one["subject"], one["reference"]): one for one in self.answer["pairs"] if one["low"]}

    def ratio(self, subject: str, reference: str) -> float | None:
        if (subject, reference) in self.pairs:
            return float(self.pairs[subject, reference]["paired"])
        return 1 / self.pairs[reference, subject]["paired"] if (reference, subject) in self.pairs else None


def raced(arguments: list[str], folder: Path) -> Raced:
    command, began = (
        [sys.executable, "-m", "finazsm", "race", *arguments, "--new", "--json"],
        time.monotonic(),
    )
    with tempfile.TemporaryFile() as answer:
        with subprocess.Popen(command, cwd=folder, stdout=answer, stderr=subprocess.PIPE, text=True) as race:
            said = [(time.monotonic() - began, line) for line in race.stderr or ()]
        if race.returncode:
            sys.exit("".join(line for _, line in said))
        answer.seek(0)
        first_table_s = next(at for at, line in said if line.startswith(FIRST_LOOK))
        return Raced(json.load(answer), first_table_s, time.monotonic() - began)


def tell(race: Raced) -> None:
    answer = race.answer
    print(f"{race.seconds:.0f} s, the first table after {race.first_table_s:.0f} s; {answer['heats']} heats")
    print(f"  {len(race.pairs)} of {len(answer['pairs'])} pairs have an interval")
    if spans := {names: one["high"] / one["low"] for names, one in race.pairs.items()}:
        widest = max(spans, key=spans.__getitem__)
        print(
            f"  Spans: median {median(spans.values()):.3f}, widest {spans[widest]:.3f} ({' / '.join(widest)})"
        )
    print(f"  {answer['answer']}", flush=True)


def tell_agreement(one: Raced, other: Raced) -> None:
    both = ((one.ratio(*names), other.ratio(*names)) for names in one.pairs)
    if gaps := [100 * (max(a / b, b / a) - 1) for a, b in both if a and b]:
        print(
            f"Two races differ by {median(gaps):.1f} % for the median pair, and by at most {max(gaps):.1f} %"
        )


def tell_coverage(races: list[Raced]) -> None:
    pairs = [pair for race in races for pair in race.pairs.values()]
    missed = sum(not pair["low"] <= 1 <= pair["high"] for pair in pairs)
    expected = sum(1 - pair["coverage"] for pair in pairs)
    print(f"{missed} of {len(pairs)} intervals miss 1, where their stated coverage expects {expected:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--races", type=int, default=1)
    parser.add_argument("--loud", action="store_true", help="beside the neighbour of noise.py")
    parser.add_argument("--itself", metavar="ENGINE")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the campaigns in its results/bench")
    parser.add_argument("arguments", nargs="+")
    asked = parser.parse_args()
    arguments = [str(Path(one).resolve()) if Path(one).exists() else one for one in asked.arguments]
    with tempfile.TemporaryDirectory() as temporary, neighbour(asked.loud):
        (folder := asked.keep or Path(temporary)).mkdir(parents=True, exist_ok=True)
        if asked.itself:
            (folder / "twins.py").write_text(TWINS.format(engine=canonical(asked.itself)))
            arguments += ["--engines", "twins.py:One,twins.py:Two"]
        races = []
        for _ in range(asked.races):
            races.append(raced(arguments, folder))
            tell(races[-1])
    if asked.itself:
        tell_coverage(races)
    else:
        for one, other in pairwise(races):
            tell_agreement(one, other)


if __name__ == "__main__":
    main()
