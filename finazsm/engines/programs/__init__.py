"""Engines that are separate programs, named `program:COMMAND`. See docs/reference/programs.md."""
