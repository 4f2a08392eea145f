"""An adapter's answer as named arrays, in the one shape that is checked."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from finazsm.engines.protocol import WrongShape, whole_numbers
from finazsm.trading.contract import SUMMARY_COLUMNS, TOLERANCE

Output = dict[str, np.ndarray]
#: What stands for an output that is too large to keep: its digest, or the means of an indicator's stretches.
Fingerprint = str | list[float]
STRETCHES = 16


@dataclass(frozen=True)
class Effort:
    """How much a piece of work asks, in passes over its bars."""

    runs: float = 1
    conversions: float = 1
    oracle_runs: float = 1
    lines_held: int = 0  # of an indicator's values
    lines_checked: int = 0


def as_summaries(rows: Any, count: int) -> Output:
    table = whole_numbers(rows, "a sweep's summaries")
    if table.shape != (count, len(SUMMARY_COLUMNS)):
        raise WrongShape(
            f"a sweep returns {count} rows of (fills, fees, equity), not the shape {table.shape}"
        )
    return dict(zip(SUMMARY_COLUMNS, table.T, strict=True))


def as_floats(values: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(values, dtype=np.float64)
    if array.shape != shape:
        raise WrongShape(f"expected values of the shape {shape}, not {array.shape}")
    return array


def output_digest(output: Output) -> str:
    digest = hashlib.sha256()
    for name in sorted(output):
        digest.update(f"{name} {output[name].dtype} {output[name].shape}".encode())
        digest.update(np.ascontiguousarray(output[name]).data)
    return digest.hexdigest()


def fingerprint(output: Output) -> Fingerprint:
    """Two engines' values of an indicator differ in their last bits, so a digest would not serve."""
    if output_mode(output) != "VALUES":
        return output_digest(output)
    stretches = (part for line in output.values() for part in np.array_split(line.ravel(), STRETCHES))
    return [float(part.sum()) / max(len(part), 1) for part in stretches]


def alike(one: Fingerprint, other: Fingerprint, scale: float) -> bool:
    """`scale` is the size of an indicator's input, to which its tolerance is relative."""
    if isinstance(one, str) or isinstance(other, str):
        return one == other
    return np.allclose(one, other, rtol=0, atol=2 * TOLERANCE * scale, equal_nan=True)


def in_floats(output: Mapping[str, Any]) -> bool:
    """Whether it is a function's fills as they are, and not in whole ticks."""
    return "about" in output


def output_mode(output: Output) -> str:
    return "FILLS" if "price" in output else "SUMMARY" if "equity" in output else "VALUES"


def fill_count(output: Output) -> int | None:
    return (
        len(output["price"])
        if "price" in output
        else int(output["fills"].sum())
        if "fills" in output
        else None
    )
