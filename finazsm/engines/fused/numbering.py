"""Writes the way between the indices of an asset's own bars and the numbers of all the assets' stamps."""

from typing import NamedTuple

from finazsm.engines.fused.layout import HEADER
from finazsm.engines.fused.llvm_code import INT, Array, Record, Value


def header_at(address: Value) -> Record:
    return Record(address, HEADER)


class Numbering(NamedTuple):
    """Those fields of a header, read once for a loop that would else read them after each of its stores."""

    numbers: Value
    offset: Value

    @staticmethod
    def of(asset: Record) -> "Numbering":
        return Numbering(asset.numbers, asset.offset)


def number_of(asset: Record | Numbering, index: Value) -> Value:
    found = index.code.variable(index)
    with index.code.when(asset.numbers.differs(0), likely=False):
        found.set(Array(asset.numbers, INT)[index])
    return asset.offset + found()


def index_from(asset: Record | Numbering, number: Value, low: Value, high: Value) -> Value:
    """The first index from `low` whose bar has at least that number, or `high` if none before it has."""
    code, wanted = number.code, number - asset.offset
    found = code.variable(wanted.max(low).min(high))
    with code.when(asset.numbers.differs(0) & (low < high)):
        numbers = Array(asset.numbers, INT)
        found.set((low + (wanted - numbers[low]).max(0)).min(high))  # it is there if no bar is missing
        with code.repeat(lambda: (found() > low) & (numbers[(found() - 1).max(low)] >= wanted)):
            found.add(-1)
    return found()
