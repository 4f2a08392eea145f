"""Nautilus Trader: its two engines and its indicators. See docs/nautilus.md."""
