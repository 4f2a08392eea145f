"""A separate program as an adapter."""

import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from finazsm.engines import capabilities, figures
from finazsm.engines.capabilities import Capabilities
from finazsm.engines.programs import messages
from finazsm.engines.programs.command import ProgramFailed
from finazsm.engines.programs.connection import PROTOCOL, Connection, shown
from finazsm.engines.programs.family import UNBORN, Thread
from finazsm.engines.programs.loaded_files import loaded_files
from finazsm.engines.programs.meter import Meter
from finazsm.engines.programs.shared_files import BarsFile, FillsFile
from finazsm.engines.protocol import Adapter
from finazsm.language import lookup
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars
from finazsm.trading.contract import FILL_COLUMNS, Execution, Terms
from finazsm.words import size

ROOM_PER_BAR = 4 * 6 * 8  # four fills of six numbers, which is more than the trading rules can make
PATIENCE_S, PATIENCE_PER_BAR_S = 20, 0.001  # for an answer, where no time limit applies
SEPARATE = (
    "It is a separate program. Each run's time includes a line of JSON each way, and a sweep is a run for "
    "each candidate. Its start-up and its memory are those of its own processes."
)


@dataclass(frozen=True, eq=False)
class Loaded:
    """Bars that the program was sent."""

    bars: Bars
    columns: tuple[str, ...]  # of its fills
    patience_s: float


class RunningProgram:
    """The program, started and greeted. It holds one set of bars at a time."""

    def __init__(self, name: str) -> None:
        self._bars, self._fills = BarsFile("bars"), FillsFile("fills")
        queued_ns = Thread.own().queued_ns
        self.connection = Connection(name)
        self.greeting = messages.Greeting.read(self.connection)
        self.startup_ns = time.monotonic_ns() - self.connection.spawned_ns
        self.family, self.connection.watch = self.connection.family, self._check_room
        # The part of that for which either end waited for a core, other than one that the program was using.
        busiest = max(self.family.threads(), default=UNBORN)
        queued_ns = Thread.own().queued_ns - queued_ns + busiest.queued_ns
        self.startup_wait_ns = max(min(queued_ns, self.startup_ns - busiest.cpu_ns), 0)
        self._loaded: Loaded | None = None
        self._requests: dict[tuple[int, Terms, int], tuple[bytes, Strategy]] = {}  # it keeps the id in use

    def can(self) -> Capabilities:
        """Naming a built-in strategy lists all that it needs but an execution."""
        listed = set(self.greeting.runs)
        for name in set(self.greeting.strategies) & lookup.built_in().keys():
            listed |= capabilities.features(Strategy.of(name), "") & capabilities.EVERY_FEATURE - {*Execution}
        return Capabilities(self.connection.name, frozenset(listed))

    def files(self) -> dict[str, str]:
        return loaded_files(self.connection, self.greeting.files)

    def meter(self) -> Meter:
        return Meter(self.connection)

    def _check_room(self) -> None:
        if self._fills.size > self._fills.room:
            cause = f"wrote more than the {size(self._fills.room)} that the file of fills has room for"
            self.connection.fail(cause, "Write each run's fills from the start of that file.")

    def _ask(self, request: bytes, doing: str, key: str, patience_s: float) -> dict[str, Any]:
        """An answer whose `key` is a count. One that reports an error leaves the program running."""
        answer = self.connection.ask(request, doing, patience_s)
        if type(count := answer.get(key)) is int and count >= 0:
            return answer
        if "error" in answer:
            said = shown(str(answer["error"]).encode(errors="replace"))
            raise ProgramFailed(self.connection.name, f"reported the error {said} {doing}", "Mend that.")
        cause = f"answered {shown(messages.line(answer))} {doing}"
        return self.connection.fail(cause, f"Answer with a whole number under `{key}`. {PROTOCOL}")

    def load(self, bars: Bars) -> Loaded:
        count, self._loaded = sum(map(len, bars.assets)), None
        columns = (*FILL_COLUMNS, "symbol") if bars.symbols else FILL_COLUMNS
        loaded = Loaded(bars, columns, PATIENCE_S + PATIENCE_PER_BAR_S * count)
        self._bars.write(bars)
        self._fills.make_room(ROOM_PER_BAR * (count + 1))
        request = messages.load_request(bars, self._bars.path, self._fills.path, self._fills.room)
        if (got := self._ask(request, "while loading", "loaded", loaded.patience_s)["loaded"]) != len(bars):
            self.connection.fail(
                f"loaded {got:,} of {len(bars):,} bars", "Answer with the request's `count`."
            )
        self._loaded = loaded
        return loaded

    def request(self, strategy: Strategy, terms: Terms, decimals: int) -> bytes:
        """Each is written once, since that takes longer than an exchange."""
        if not (known := self._requests.get(key := (id(strategy), terms, decimals))):
            if why := unlisted(self.greeting.strategies, strategy):
                raise ProgramFailed(self.connection.name, *why)
            known = self._requests[key] = messages.run_request(strategy, terms, decimals), strategy
        return known[0]

    def run(self, data: Loaded, request: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
        """Its fills, which last only until the next request, and its answer."""
        if data is not self._loaded:
            self.load(data.bars)
        answer = self._ask(request, "in a run", "fills", data.patience_s)
        if (rows := self._fills.rows(answer["fills"], len(data.columns))) is None:
            cause = f"answered with {answer['fills']:,} fills, which is more than their file holds"
            self.connection.fail(cause, f"Write {len(data.columns)} int64 for each, and only then answer.")
        return dict(zip(data.columns, rows.T, strict=True)), answer


def unlisted(strategies: Collection[str], strategy: Strategy) -> tuple[str, str] | None:
    """Why a program that greets with those strategies skips this one, and the remedy; if it does."""
    wanted = messages.name_of(strategy)
    if wanted in strategies or (strategy.definition and not strategies):
        return None
    return f"does not list {wanted!r} among its strategies", "If it runs that, add it to its greeting."


class ProgramAdapter(Adapter):
    """`from_command` makes a subclass for each program."""

    running_program: RunningProgram
    _prepared: Mapping[int, bytes] = {}  # requests, by the id of their strategy

    def convert(self, bars: Bars) -> Loaded:
        return self.running_program.load(bars)

    def prepare_to_be_timed(self, strategies: Iterable[Strategy], decimals: int) -> None:
        """Write the requests, of which the program sees none until it is told to run; and copy no fills.

        The caller must then be done with each run's fills before it asks for more.
        """
        self._prepared = {
            id(one): self.running_program.request(one, self.terms, decimals) for one in strategies
        }

    def backtest(self, data: Loaded, strategy: Strategy) -> Any:
        program, prepared = self.running_program, self._prepared.get(id(strategy))
        fills, answer = program.run(
            data, prepared or program.request(strategy, self.terms, data.bars.decimals)
        )
        if len(answer) > 1:
            self.applied = answer.get("applied", {})
            self.figures = figures.split((fills, answer.get("figures", {})))[1]
        return fills if prepared else {name: column.copy() for name, column in fills.items()}


def from_command(name: str) -> type[ProgramAdapter]:
    """Start the program, as loading any other adapter imports its engine."""

    class Started(ProgramAdapter):
        running_program = RunningProgram(name)
        settings = (SEPARATE, *running_program.greeting.settings)

    return Started
