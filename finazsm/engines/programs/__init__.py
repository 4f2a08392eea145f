"""Engines that are separate programs, named `program:COMMAND`. docs/programs.md states the protocol."""
