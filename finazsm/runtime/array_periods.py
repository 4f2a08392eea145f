"""The array evaluator's calendar: lines that follow from the stamps, and the bars of a longer period."""

import numpy as np

from finazsm.language.primitives import PRIMITIVES, row_for
from finazsm.language.tree import Node, walk
from finazsm.market import calendar
from finazsm.market.bars import Bars, Floats, Ints

OF_STAMPS = ("calendar", "first_of", "last_of")


def numbers(node: Node, stamps: Ints) -> Ints:
    """The field, or the period, of each stamp. It depends on no other stamp, so assets can share them."""
    name, zone = node.value
    return (calendar.field if node.op == "calendar" else calendar.period_numbers)(name, stamps, zone)


def line(node: Node, numbers: Ints) -> Floats:
    """The node's values, from the `numbers` of one asset's stamps."""
    if node.op == "calendar":
        return numbers.astype(np.float64)
    edges = np.zeros(len(numbers))
    edges[slice(1, None) if node.op == "first_of" else slice(-1)] = numbers[1:] != numbers[:-1]
    return edges


def joined(bars: Bars, ends: Ints, tree: Node) -> Bars:
    """A bar for each period, the unfinished last one too. `ends` has the last bar of each finished one.

    A high, low or volume that the tree does not read is not worked out.
    """
    first, last = np.append(0, ends + 1), np.append(ends, len(bars) - 1)
    read = {name for node in walk([tree], inside=True) for name in row_for(node.op, PRIMITIVES).columns}
    high, low, volume = (
        combine.reduceat(getattr(bars, name), first) if name in read else getattr(bars, name)[last]
        for name, combine in (("high", np.maximum), ("low", np.minimum), ("volume", np.add))
    )
    columns = {name: column[last] for name, column in bars.columns.items()}
    stamps, opens = bars.timestamp[first], bars.open[first]
    return Bars(stamps, opens, high, low, bars.close[last], volume, bars.decimals, columns=columns)
