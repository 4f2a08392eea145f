"""How much of a run is finazsm's own code and not the engine's, found by sampling outside any clock.

A moment is ours if the innermost call that belongs either to finazsm or to the engine is finazsm's. The
standard library and those in LIBRARIES count for whoever called them, and a user's adapter is its own engine.
So signals that an adapter computes with pandas are ours, and so is the strategy that an engine calls back.

Python runs a signal's handler only at a call or at the end of a loop. An operator's time therefore goes to
the call after it. A compiled function counts whole for the package that defines it, whatever it calls.
"""

import ast
import linecache
import random
import signal
import sys
from collections.abc import Callable
from dis import opmap
from functools import cache, partial
from itertools import islice
from time import process_time
from types import CodeType, FrameType, FunctionType
from typing import Any

OURS = "finazsm"
LIBRARIES = frozenset({"numpy", "pandas", "pyarrow", "polars", "numba", "llvmlite", "vector_ta"})
HEAP_TYPE = 1 << 9  # Py_TPFLAGS_HEAPTYPE, which none of Python's built-in types has
MEAN_GAP_S = 0.0005  # between samples, each of which takes some tens of microseconds
SHORTEST_GAP_S = 1e-5  # a timer set to 0 would never ring


def _package(module: Any) -> str | None:
    """None for a module whose time counts for its caller."""
    name = module.partition(".")[0] if isinstance(module, str) else None
    return None if name in LIBRARIES or name in sys.stdlib_module_names else name


@cache
def _calls(file: str) -> dict[tuple[int | None, int | None], ast.expr]:
    """What each call in a source file calls, by the line and column at which the call ends."""
    nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
    return {(one.end_lineno, one.end_col_offset): one.func for one in nodes if isinstance(one, ast.Call)}


@cache
def _callee_expression(file: str, code: CodeType, offset: int) -> CodeType | None:
    """The expression whose value the instruction calls, if evaluating it again would call nothing."""
    _, line, _, column = next(islice(code.co_positions(), offset // 2, None))
    if (callee := _calls(file).get((line, column))) is None:
        return None
    inner = (one.func for one in ast.walk(callee) if isinstance(one, ast.Call))
    harmless = all(isinstance(one, ast.Name) and one.id == "getattr" for one in inner)
    return compile(ast.Expression(callee), file, "eval") if harmless else None


def _compiled_callee(frame: FrameType) -> str | None:
    """The package of the compiled function that the frame is calling. Such a function has no frame."""
    if not (expression := _callee_expression(frame.f_code.co_filename, frame.f_code, frame.f_lasti)):
        return None
    try:
        callee = eval(expression, frame.f_globals, frame.f_locals)
    except Exception:  # a name that the call itself has unbound, say
        return None
    while isinstance(callee, partial):
        callee = callee.func
    if isinstance(getattr(callee, "__func__", callee), FunctionType):
        return None
    owner = getattr(callee, "__self__", callee)
    kind, name = owner if isinstance(owner, type) else type(owner), getattr(callee, "__name__", "")
    kind = next((one for one in kind.__mro__ if name in vars(one)), kind)  # a driver inherits its engine's
    if kind.__module__ == "builtins" and kind.__flags__ & HEAP_TYPE:
        return kind.__name__  # an extension's class that names no module, as PyO3's do by default
    return _package(getattr(callee, "__module__", None) or kind.__module__)


def _is_ours(frame: FrameType | None) -> bool:
    if frame and frame.f_code.co_code[frame.f_lasti] == opmap["RESUME"]:
        frame = frame.f_back  # it has only just been entered, so the time was its caller's
    while frame:
        if package := _package(frame.f_globals.get("__name__")):
            return package == OURS and _compiled_callee(frame) in (None, OURS)
        frame = frame.f_back
    return True


class _Sampler:
    """Samples at random moments, so that no rhythm of the run's can fall in step with them."""

    def __init__(self) -> None:
        self.seconds = {True: 0.0, False: 0.0}  # by whether they are ours
        self.draw, self.running = random.Random(1729), False

    def sample(self, run: Callable[[], object]) -> None:
        self.running = True
        try:
            self._set_timer()
            run()
        finally:
            self.running = False
            signal.setitimer(signal.ITIMER_REAL, 0)

    def _set_timer(self) -> None:
        self.gap, self.set_at = SHORTEST_GAP_S + self.draw.expovariate(1 / MEAN_GAP_S), process_time()
        signal.setitimer(signal.ITIMER_REAL, self.gap)

    def ring(self, number: int, frame: FrameType | None) -> None:
        """A compiled call delays this until it returns, and is charged with that delay too.

        The timer follows the wall clock, since the kernel's CPU timers ring only every few milliseconds.
        """
        if self.running:
            used = process_time() - self.set_at
            if frame and frame.f_globals is not globals():  # a very short gap ends within the sampler
                weight = MEAN_GAP_S * min(used / self.gap, 1) + max(used - self.gap, 0)
                self.seconds[_is_ours(frame)] += weight
            self._set_timer()


def adapter_share(prepare: Callable[[], Callable[[], object]], seconds: float = 0.3) -> float | None:
    """Our share of the CPU time of the runs that `prepare` returns, or None if no sample fell in one.

    It makes whole runs until it has used `seconds` of CPU time. Call it from the main thread.
    """
    sampler, until = _Sampler(), process_time() + seconds
    earlier = signal.signal(signal.SIGALRM, sampler.ring)
    try:
        sampler.sample(prepare())
        while process_time() < until:
            sampler.sample(prepare())
    finally:
        signal.signal(signal.SIGALRM, earlier)
    return sampler.seconds[True] / whole if (whole := sum(sampler.seconds.values())) else None
