"""Why two backtests disagree. docs/guides/explain-a-disagreement.md is the manual.

`explain` and what it imports need only NumPy, because a parity failure calls them. `sources` and
`page` need more.
"""
