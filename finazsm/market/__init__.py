"""Bars in integer ticks: their type, synthetic series and resampling."""
