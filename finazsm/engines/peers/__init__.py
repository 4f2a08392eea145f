"""Other backtesting engines and indicator libraries, each an optional extra. See docs/engines/peers.md."""
