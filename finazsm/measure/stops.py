"""How often and how long a sample has been stopped in a heat. Its parent counts, in a file that both map."""

import mmap
import struct
from pathlib import Path
from time import perf_counter_ns

LAYOUT = struct.Struct("qq")
FILE = "stops"


class Stops:
    def __init__(self, folder: Path) -> None:
        with (folder / FILE).open("a+b") as file:
            file.truncate(LAYOUT.size)
            self._shared = mmap.mmap(file.fileno(), LAYOUT.size)

    def add(self, stopped_ns: int) -> None:
        """By the parent, while the sample is still stopped."""
        count, total_ns = LAYOUT.unpack(self._shared)
        self._shared[:] = LAYOUT.pack(count + 1, total_ns + stopped_ns)

    @property
    def count(self) -> int:
        return int(LAYOUT.unpack(self._shared)[0])

    def running_ns(self) -> int:
        """A wall clock that stands still while the sample is stopped."""
        while True:
            before, now = self._shared[:], perf_counter_ns()
            if self._shared[:] == before:
                return now - int(LAYOUT.unpack(before)[1])
