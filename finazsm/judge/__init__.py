"""Parity, statistics and gates, as pure functions."""
