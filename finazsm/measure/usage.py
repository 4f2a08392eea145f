"""What a sample reads about its engine beside the clock: from its own process, or from a program's."""

import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from finazsm.engines.protocol import Adapter
from finazsm.engines.registry import program_of
from finazsm.measure import host

if TYPE_CHECKING:
    from finazsm.engines.programs.adapter import RunningProgram

COUNTERS_BYTES = 200  # reading /proc/self/io is itself counted there


class Usage:
    """Of an engine that runs inside the sample's process."""

    one_thread = False  # whether it is known to have no use for a second core

    def startup(self) -> dict[str, int | None]:
        """As soon as the adapter is loaded."""
        waited = host.runqueue_wait_ns()
        return {
            "startup_wait_ns": waited,
            "startup_ns": time.monotonic_ns() - int(os.environ["FINAZSM_SPAWNED_NS"]),
        }

    def pin(self, cpus: set[int]) -> None:
        os.sched_setaffinity(0, cpus)

    def peak_bytes(self) -> int | None:
        return host.rss_peak_bytes()

    def printed_bytes(self) -> int:
        """The size of the file that takes this process's standard output and error."""
        for stream in (sys.stdout, sys.stderr):
            with suppress(ValueError, AttributeError):  # an engine may close or replace them
                stream.flush()
        return os.fstat(1).st_size

    def may_have_read_files(self, read_bytes: int | None) -> bool:
        """In a run during which the sample's process read so much."""
        return (read_bytes or 0) > COUNTERS_BYTES

    def written_bytes(self) -> int:
        """A count that grows by what it writes to files of its own."""
        printed = self.printed_bytes()
        return 0 if (written := host.io_bytes("wchar")) is None else written - printed

    def end(self) -> int:
        """Returns the peak memory of a process that `peak_bytes` could not see, or 0."""
        return 0


class ProgramUsage(Usage):
    def __init__(self, program: "RunningProgram") -> None:
        self.program, self.one_thread = program, program.greeting.one_thread

    def startup(self) -> dict[str, int | None]:
        return {"startup_wait_ns": self.program.startup_wait_ns, "startup_ns": self.program.startup_ns}

    def pin(self, cpus: set[int]) -> None:
        super().pin(cpus)
        self.program.family.pin(cpus)

    def peak_bytes(self) -> int | None:
        return sum(self.program.family.peaks()) or None

    def printed_bytes(self) -> int:
        return self.program.connection.printed_bytes

    def may_have_read_files(self, read_bytes: int | None) -> bool:
        return True

    def written_bytes(self) -> int:
        return self.program.family.stored_bytes()

    def end(self) -> int:
        self.program.connection.close()
        return self.program.connection.ended_child_peak


def usage_of(adapter: type[Adapter]) -> Usage:
    return ProgramUsage(program) if (program := program_of(adapter)) else Usage()
