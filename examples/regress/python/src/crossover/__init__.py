"""A small engine that is long while a fast average is above a slow one, and short while it is below."""

from crossover.broker import trade
from crossover.signals import targets

__all__ = ["targets", "trade"]
