"""What reads several assets at once: their common time line, ranks, and another asset's latest value."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice, repeat
from typing import Any, TypeVar

from finazsm.oracle.operators import MARGIN, Columns, Stream

Item = TypeVar("Item")


def timeline(assets: Sequence[Columns], items: Sequence[Item]) -> Iterable[Sequence[Item]]:
    """For each stamp in order, the items of the assets that have a bar there."""
    if all(columns["timestamp"] == assets[0]["timestamp"] for columns in assets[1:]):
        return repeat(items, len(assets[0]["close"]))
    present = defaultdict(list)
    for columns, item in zip(assets, items, strict=True):
        for stamp in columns["timestamp"]:
            present[stamp].append(item)
    return [present[stamp] for stamp in sorted(present)]


def highest_first(values: dict[int, Any]) -> list[int]:
    """The assets, by their values. Neighbours within the margin of each other go by symbol."""
    order = sorted(values, key=values.__getitem__, reverse=True)
    tied_from = 0
    for place in range(1, len(order) + 1):
        if place == len(order) or values[order[place - 1]] - values[order[place]] > MARGIN:
            if place - tied_from > 1:
                order[tied_from:place] = sorted(order[tied_from:place])
            tied_from = place
    return order


def _read_ahead(values: Stream) -> Stream:
    """Going round hundreds of assets for one value of each would miss the CPU's caches at every step."""
    return chain.from_iterable(iter(lambda: list(islice(values, 64)), []))


def ranks(assets: Sequence[Columns], lines: Sequence[tuple[int, Stream]]) -> list[tuple[int, Stream]]:
    """Each asset's rank by its line, from that line's first bar."""
    stamps = iter(timeline(assets, range(len(assets))))
    padded = [chain(repeat(None, first), _read_ahead(values)) for first, values in lines]
    unread: list[deque[Decimal]] = [deque() for _ in assets]
    places = [Decimal(place + 1) for place in range(len(assets))]

    def own(asset: int, count: int) -> Iterator[Decimal]:
        for _ in range(count):
            while not unread[asset]:
                values = {one: x for one in next(stamps) if (x := next(padded[one])) is not None}
                for one, place in zip(highest_first(values), places, strict=False):
                    unread[one].append(place)
            yield unread[asset].popleft()

    return [
        (first, own(asset, len(assets[asset]["close"]) - first)) for asset, (first, _) in enumerate(lines)
    ]


def latest(stamps: Sequence[int], theirs: Sequence[int], values: Stream) -> Stream:
    """At each of `stamps`, the last of the values whose stamp, in `theirs`, is not later. There is one."""
    read, value = 0, None
    for stamp in stamps:
        while read < len(theirs) and theirs[read] <= stamp:
            read, value = read + 1, next(values)
        yield value
