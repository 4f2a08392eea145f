"""How much an engine's first run depends on the partner that it waits for.

The same engine is measured beside a fast and a slow partner by turns, a round each, so that the machine's
drift reaches both alike. It prints its median time beside each, when it runs first and when it runs second.
"""

import argparse
from collections import defaultdict
from statistics import median

from finazsm.campaign.compare import repeat
from finazsm.plan.settings import requested
from finazsm.plan.universe import Universe
from finazsm.words import nanoseconds


def main(engines: list[str], slow: str, bars: int, pairs: int, cache_mode: str) -> None:
    for engine in engines:
        times = defaultdict(list)
        for partner in [engine, slow] * pairs:
            entry = {"bars": [bars], "rounds": 2, "method": "alone", "cache_modes": [cache_mode]}
            (outcome,) = repeat(
                1, Universe(), requested("warn"), subjects=[partner], reference=engine, **entry
            )
            for row in outcome.rows:
                if row.role == "reference":
                    times[partner, row.position_in_pair].append(row.wall_ns)
        fast = median(times[engine, 0] + times[engine, 1])
        first, second = (median(times[slow, position]) for position in (0, 1))
        print(
            f"{engine} on {bars:,} bars: {nanoseconds(fast)} beside itself. Beside {slow}, "
            f"{first / fast:.2f}× that before it and {second / fast:.2f}× after it.",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="+")
    parser.add_argument("--slow", default="BACKTRADER", help="the slow partner")
    parser.add_argument("--bars", type=int, default=50_000)
    parser.add_argument("--pairs", type=int, default=6, help="of rounds beside each")
    parser.add_argument("--cache-mode", default="WARM_DATA")
    main(**vars(parser.parse_args()))
