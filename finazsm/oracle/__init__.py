"""The oracle: the trading rules once more, in plain loops, integer money and 50-digit decimals.

It imports nothing of the project, so that a mistake elsewhere cannot also be a mistake here. It is
handed a strategy's parsed trees as plain tuples, and works out its own periods and constants. It
reads one bar at a time, and keeps one window of each indicator whatever the length of the series.
"""

from finazsm.oracle.broker import summary, walk_forward

__all__ = ["summary", "walk_forward"]
