"""Whether a backtest's fills depend on later bars, or on where the data starts. See docs/lookahead.md."""
