"""Bars in integer ticks: their type, the calendar, synthetic series and resampling."""
