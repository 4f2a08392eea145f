"""A running program: starting it, exchanging lines of JSON with it, and ending it whatever it does."""

import atexit
import json
import math
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NoReturn

from finazsm.engines.programs.command import ProgramFailed, words
from finazsm.engines.programs.family import MARK, Family, Stat, new_mark, peak_bytes
from finazsm.process_groups import kill_on_close
from finazsm.words import duration, size

LONGEST_LINE, MOST_PRINTED = 1 << 20, 32 << 20  # on standard output; on standard error, for one answer
CHUNK, SHOWN = 1 << 16, 200
WATCH_MS, ENDING_S = 100, 0.2
PROTOCOL = "See docs/reference/programs.md."
ONLY_ANSWERS = "Print only its answers there, one line for each request, and the rest to standard error."
FLUSH = "End each answer with a newline, and flush standard output after it."

_block: ContextVar[ExitStack | None] = ContextVar("block", default=None)


@contextmanager
def ending_programs() -> Iterator[None]:
    """Programs that are started within the block end with it. Any other ends with this process."""
    with ExitStack() as stack:
        stack.callback(_block.reset, _block.set(stack))
        yield


def shown(text: bytes) -> str:
    return repr(text[:SHOWN].decode(errors="replace").strip()) + "…" * (len(text) > SHOWN)


def _not_started(name: str, file: str, error: OSError) -> ProgramFailed:
    if isinstance(error, PermissionError):
        remedy = "Name the program in that folder." if Path(file).is_dir() else f"Run `chmod +x {file}`."
    elif not Path(file).exists():
        remedy = "Build it, or check its path. A path with spaces needs quotes of its own."
    elif "/" not in file:
        remedy = f"A name with no / is looked for on PATH, so write ./{file}."
    else:
        remedy = "It must be built for this machine, or begin with a #! line that names its interpreter."
    return ProgramFailed(name, f"could not be started: {file}: {error.strerror}", remedy)


class Connection:
    """After a failure the program is gone, and every further exchange fails in the same words."""

    def __init__(self, name: str) -> None:
        self.name, command = name, words(name)
        #: Whether this process was started for the program by one that limits its time, and that stops and
        #: ends this process's whole group. Otherwise the program gets a group of its own.
        self.supervised = MARK in os.environ
        mark = os.environ.get(MARK) or new_mark()
        self.family, self._open = Family(mark), ExitStack()
        self.exchanges = self.printed_bytes = 0
        self.ended_child_peak = 0  # in bytes, known once it is closed
        self.watch: Callable[[], None] = lambda: None  # called now and then while an answer is awaited
        self._failure: ProgramFailed | None = None
        self._last_printed, self._doing = b"", ""
        reader, writer = os.pipe()
        self.started_at_ns, self.spawned_ns = time.time_ns(), time.monotonic_ns()
        try:
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=os.environ | {MARK: mark},
                start_new_session=not self.supervised,
                pass_fds=[reader],
            )
            if not self.supervised:
                kill_on_close(reader, self._process.pid)
        except OSError as error:
            os.close(writer)
            raise _not_started(name, command[0], error) from None
        finally:
            os.close(reader)
        self.family.add(self._process.pid)
        self._open.callback(os.close, writer)
        pipes: Any = self._process.stdin, self._process.stdout, self._process.stderr
        self._in, self._out, self._err = (self._open.enter_context(pipe).fileno() for pipe in pipes)
        self._poll = select.poll()
        for pipe in (self._in, self._out, self._err):
            os.set_blocking(pipe, False)
        for pipe in (self._out, self._err):
            self._poll.register(pipe, select.POLLIN)
        atexit.register(self.close)
        if block := _block.get():
            block.callback(self.close)

    def ask(self, request: bytes, doing: str, within_s: float) -> dict[str, Any]:
        """Send a line, or nothing, and return the line that answers it. `doing` is like "in a run"."""
        if self._failure:
            raise self._failure
        self.exchanges += 1
        self._doing = doing
        line = self._line(request, math.inf if self.supervised else within_s)
        first, _, rest = line.partition(b"\n")
        try:
            answer = json.loads(first.decode())
        except (ValueError, RecursionError):
            answer = None
        if not isinstance(answer, dict):
            self.fail(
                f"printed {shown(first)} on standard output {doing}, which is no JSON object", ONLY_ANSWERS
            )
        if rest:
            self.fail(f"printed {shown(rest)} on standard output after its answer {doing}", ONLY_ANSWERS)
        return answer

    def _line(self, unsent: bytes, within_s: float) -> bytes:
        line, printed, deadline = b"", self.printed_bytes, time.monotonic() + within_s
        while True:
            unsent = unsent and self._send(unsent)
            ready = self._poll.poll(1 if unsent else WATCH_MS)
            for pipe, _ in ready:
                if pipe == self._err:
                    self._take_printed()
                elif said := os.read(pipe, select.PIPE_BUF):
                    line += said
                    if b"\n" in said:
                        return line
                else:
                    self._ended()
            if len(line) > LONGEST_LINE:
                cause = f"printed more than {size(LONGEST_LINE)} on standard output {self._doing}"
                self.fail(f"{cause}, with no newline", ONLY_ANSWERS)
            if self.printed_bytes - printed > MOST_PRINTED:
                cause = f"printed more than {size(MOST_PRINTED)} on standard error {self._doing}"
                self.fail(cause + self._last_words(), "Turn its logging down.")
            if not ready and self._has_exited() and not self._poll.poll(0):
                self._ended()  # a process that it started keeps the pipes open
            if time.monotonic() > deadline:
                self.fail(f"hung {self._doing}: it gave no answer in {duration(within_s)}", FLUSH)
            self.watch()

    def _send(self, request: bytes) -> bytes:
        """What the pipe has no room for yet. If nothing reads it, the program's end says more than that."""
        try:
            return request[os.write(self._in, request) :]
        except BlockingIOError:
            return request
        except BrokenPipeError:
            return b""

    def _take_printed(self) -> None:
        with suppress(BlockingIOError, KeyError):
            if said := os.read(self._err, CHUNK):
                self.printed_bytes += len(said)
                self._last_printed = (self._last_printed + said)[-2000:]
            else:
                self._poll.unregister(self._err)

    def _last_words(self) -> str:
        """The end of what it printed on standard error, where the cause of a crash usually is."""
        text = " ".join(self._last_printed.decode(errors="replace").split())
        return text and f". Its standard error ends {'…' * (len(text) > SHOWN * 2)}{text[-SHOWN * 2 :]!r}"

    def _has_exited(self, within_s: float = 0) -> bool:
        deadline = time.monotonic() + within_s
        while (stat := Stat.of(self._process.pid)) and stat.state != b"Z":
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.001)
        return True

    def _ended(self) -> NoReturn:
        if not self._has_exited(within_s=1):
            self.fail(f"closed its standard output {self._doing}", f"It must answer there. {PROTOCOL}")
        self._take_printed()
        self._end()
        status = self._process.returncode
        if status == 0:
            cause, remedy = (
                "ended with no answer",
                f"It must answer until its standard input ends. {PROTOCOL}",
            )
        else:
            how = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exit status {status}"
            cause, remedy = f"crashed with {how}", "Mend that."
        self.fail(f"{cause} {self._doing}{self._last_words()}", remedy)

    def fail(self, cause: str, remedy: str) -> NoReturn:
        self._failure = ProgramFailed(self.name, cause, remedy)
        self._end()
        raise self._failure

    def close(self) -> None:
        """End its standard input, and give it a moment to end by itself."""
        if self._process.returncode is None and self._process.stdin:
            self._failure = ProgramFailed(self.name, "has ended", "Name it again to start it anew.")
            # Linux starts a child's peak at its parent's, so only one past that is known to be the child's.
            known = max([*self.family.peaks(), peak_bytes(os.getpid())])
            self._process.stdin.close()
            self._has_exited(ENDING_S)
            peak = self._end()
            self.ended_child_peak = peak * (peak > 1.05 * known)

    def _end(self) -> int:
        """Returns the most memory that the program held, or any child that it waited for."""
        if self._process.returncode is not None:
            return 0
        self.family.kill()
        _, status, used = os.wait4(self._process.pid, 0)
        self._process.returncode = os.waitstatus_to_exitcode(status)
        self.family.reap()
        self._open.close()
        atexit.unregister(self.close)
        return used.ru_maxrss * 1024
