"""Writes the way between the indices of an asset's own bars and the numbers of all the assets' stamps."""

from finazsm.engines.fused.layout import HEADER
from finazsm.engines.fused.llvm_code import INT, Array, Record, Value


def header_at(address: Value) -> Record:
    return Record(address, HEADER)


def number_of(asset: Record, index: Value) -> Value:
    """Without a list, the field that would hold its address is read in its place, which needs no branch."""
    listed, unused = asset.numbers.differs(0), asset.array.address + 8 * HEADER.index("numbers")
    item = Array(listed.pick(asset.numbers + 8 * index, unused), INT)[0]
    return asset.offset + listed.pick(item, index)


def index_from(asset: Record, number: Value, low: Value, high: Value) -> Value:
    """The first index from `low` whose bar has at least that number, or `high` if none before it has."""
    code, wanted = number.code, number - asset.offset
    found = code.variable(wanted.max(low).min(high))
    with code.when(asset.numbers.differs(0) & (low < high)):
        numbers = Array(asset.numbers, INT)
        found.set((low + (wanted - numbers[low]).max(0)).min(high))  # it is there if no bar is missing
        with code.repeat(lambda: (found() > low) & (numbers[(found() - 1).max(low)] >= wanted)):
            found.add(-1)
    return found()
