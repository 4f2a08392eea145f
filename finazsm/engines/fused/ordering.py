"""The order in which a strategy's nodes are lowered: each after what it uses, and a circle all at once."""

from collections.abc import Iterable, Mapping, Sequence
from graphlib import TopologicalSorter

from finazsm.language.primitives import WINDOWS
from finazsm.language.tree import Node, walk


def _uses(node: Node) -> tuple[Node, ...]:
    """What a rank is of runs beforehand, by itself."""
    return () if node.op == "rank" else (*node.args, node.value.tree) if node.op == "previous" else node.args


def _reached(starts: Iterable[int], edges: Mapping[int, list[int]]) -> set[int]:
    """In one step or more."""
    found: set[int] = set()
    waiting = list(starts)
    for place in waiting:
        fresh = set(edges[place]) - found
        found |= fresh
        waiting += fresh
    return found


def in_order(roots: Sequence[Node]) -> list[Node | list[Node]]:
    """Nodes, and circles as lists in which each node stands after its arguments.

    Circles wait on the processor's latency, so they are joined into one where no window stands in the way.
    """
    nodes = walk(roots)
    places = {node: place for place, node in enumerate(nodes)}
    every = {place: [places[used] for used in _uses(node)] for place, node in enumerate(nodes)}
    tops = {places[root] for root in roots}
    uses = {place: every[place] for place in sorted(tops | _reached(tops, every))}
    users: dict[int, list[int]] = {place: [] for place in uses}
    for place, used in uses.items():
        for each in used:
            users[each].append(place)

    def between(ends: Iterable[int]) -> tuple[int, ...]:
        return tuple(sorted(_reached(ends, uses) & _reached(ends, users)))

    circles: dict[int, tuple[int, ...]] = {}
    for place in uses:
        if nodes[place].op == "previous" and place not in circles:
            circle = between([place])
            circles |= dict.fromkeys(circle, circle)
    if not any(nodes[place].op == "previous" for place in uses):
        return [nodes[place] for place in uses]
    if not any(nodes[place].op in WINDOWS for place in between(circles)):
        circles = dict.fromkeys(between(circles), between(circles))
    leaders = {place: circles.get(place, (place,))[0] for place in uses}
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for place, leader in leaders.items():
        sorter.add(leader, *(leaders[used] for used in uses[place] if leaders[used] != leader))
    return [
        [nodes[place] for place in circles[leader]] if leader in circles else nodes[leader]
        for leader in sorter.static_order()
    ]
