"""The Python API: each command as a function that returns its answer. docs/python.md is the guide."""
