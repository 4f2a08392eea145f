"""Whether fills depend on later bars, or on where the data starts. See docs/guides/lookahead.md."""
