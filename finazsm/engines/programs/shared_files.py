"""The two files in memory by which a program gets its bars and hands back its fills."""

import ctypes
import mmap
import os
import weakref

import numpy as np

from finazsm.market.bars import COLUMNS, Bars, Ints

MFD_CLOEXEC = 1


class MemoryFile:
    """It has no name on any disk, so it is gone with its last user, however that one ends."""

    def __init__(self, name: str) -> None:
        # Not os.memfd_create, which a Python that was built against an old glibc lacks.
        self.descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), MFD_CLOEXEC)
        if self.descriptor < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        weakref.finalize(self, os.close, self.descriptor)
        self.path = f"/proc/{os.getpid()}/fd/{self.descriptor}"

    @property
    def size(self) -> int:
        return os.lseek(self.descriptor, 0, os.SEEK_END)


class BarsFile(MemoryFile):
    def write(self, bars: Bars) -> None:
        """Each asset's columns, one after another."""
        with open(self.descriptor, "wb", closefd=False) as file:
            file.seek(0)
            for asset in bars.assets:
                for column in (*(getattr(asset, name) for name in COLUMNS), *asset.columns.values()):
                    file.write(column.data)
            file.truncate()


class FillsFile(MemoryFile):
    """It only ever grows, so a program may keep it mapped. Pages that nobody writes take no memory."""

    room = 0  # in bytes

    def make_room(self, least: int) -> None:
        grows, self.room = least > self.room, max(self.room, least)
        if self.size != self.room:
            os.ftruncate(self.descriptor, self.room)
        if grows:
            self._numbers = np.frombuffer(
                mmap.mmap(self.descriptor, self.room, prot=mmap.PROT_READ), np.int64
            )

    def rows(self, count: int, width: int) -> Ints | None:
        """Without a copy, so the next run overwrites them. None if the file does not hold so many."""
        if count * width * 8 > min(self.size, self.room):
            return None
        return self._numbers[: count * width].reshape(count, width)
