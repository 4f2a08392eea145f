"""Strategies as data: the file, its expressions, and their trees."""
