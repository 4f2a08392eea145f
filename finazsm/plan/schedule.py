"""Everything that the seed decides.

A shuffle sorts by a hash of the seed and each item. Unlike a library's generator, that gives the
same order in every version of Python, so an audit can always repeat it.
"""

import hashlib
import json
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

T = TypeVar("T")
ORDER_SEED = 1729
ORACLE_CANDIDATES = 8
MAX_CANDIDATES, MAX_ROUNDS = 100_000, 1_000
MOST_PADDING = 200  # leaves a folder's name under the 255 bytes that Linux allows


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def shuffled(
    items: Iterable[T], salt: str = "", seed: int = ORDER_SEED, by: Callable[[T], Any] = lambda item: item
) -> list[T]:
    return sorted(items, key=lambda item: digest([seed, salt, by(item)]))


def sequence(case_id: str, warmup_rounds: int, rounds: int, seed: int = ORDER_SEED) -> list[str]:
    """Half AB and half BA, among the warm-up rounds and among the measured ones."""
    pair = shuffled(["AB", "BA"], case_id, seed)
    return [
        pair[place % 2]
        for count in (warmup_rounds, rounds)
        for place in shuffled(range(count), f"{case_id} {count}", seed)
    ]


def sequence_in_pairs(case_id: str, warmup_rounds: int, rounds: int, seed: int = ORDER_SEED) -> list[str]:
    """Like `sequence`, and balanced after every second measured round, so that a rule may stop there."""
    pairs = (sequence(f"{case_id} {first}", 0, min(2, rounds - first), seed) for first in range(0, rounds, 2))
    return [*sequence(case_id, warmup_rounds, 0, seed), *(order for pair in pairs for order in pair)]


def padding(case_id: str, number: int, seed: int) -> int:
    """By how many characters a round's folder name is lengthened."""
    return int(digest([seed, case_id, number]), 16) % MOST_PADDING


def checked_candidates(count: int) -> list[int]:
    """Which of a sweep's candidates the oracle runs."""
    return sorted(shuffled(range(count), "oracle")[:ORACLE_CANDIDATES])
