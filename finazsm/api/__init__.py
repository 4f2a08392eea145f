"""The Python API: each command as a function that returns its answer. docs/guides/python.md is the guide."""
