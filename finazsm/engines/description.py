"""The description of a built-in adapter: all that planning knows of it, without importing its engine."""

from dataclasses import dataclass
from enum import StrEnum

from finazsm.engines.capabilities import Capabilities, Limit
from finazsm.engines.protocol import WHOLE_RUNS, CacheMode
from finazsm.trading.contract import BothLevels, Execution

ALL = frozenset(CacheMode)
STAGED = ALL - {CacheMode.APPEND_CONTINUE}
ONLINE = WHOLE_RUNS | {CacheMode.APPEND_CONTINUE}
SINGLE = frozenset({CacheMode.COLD_PROCESS_FULL, CacheMode.WARM_DATA})
COLD = frozenset({CacheMode.COLD_PROCESS_FULL})
#: The two forms that most engines have: the fastest way that we know, and the way that people are taught.
TUNED, USUAL = "tuned", "as its docs use it"
NO_SUCH_ORDER = "It has no such order"


class Kind(StrEnum):
    """The kinds of work that an adapter may take."""

    BACKTEST = "backtest"  # sweeps and walk-forward too
    INDICATOR = "indicator"  # grids of periods too
    SWEEPS = "indicator sweeps"  # several grids on a budget of cores


@dataclass(frozen=True)
class Caveat:
    """A sentence that is printed beside an engine's figure for a backtest, for the figure to be fair."""

    text: str
    executions: tuple[Execution, ...] = tuple(Execution)


@dataclass(frozen=True)
class Default:
    """What an engine does in some drills if it is used plainly, where the adapter has it do otherwise."""

    drills: tuple[str, ...]  # their names in catalog/drills.toml; none for a rule that no drill shows
    rule: str  # in the words of one of their answers, if one fits
    change: str  # a sentence or two: which default gives that rule, and what the adapter does about it


@dataclass(frozen=True)
class Stated:
    """An engine's own rule in drills that its adapter cannot run, as its source or docs give it."""

    drills: tuple[str, ...] | frozenset[str]  # their names; or a set of features, for each drill that has one
    rule: str  # as in `Default`


@dataclass(frozen=True)
class Cost:
    """What a sample takes on a small 2-core machine. It decides rounds and limits, never a result."""

    startup_s: float = 0.2
    run_ns: float = 500  # per bar
    base_mib: int = 150
    bar_bytes: int = 200
    first_call_s: float = 0
    convert_ns: float = 0  # per bar
    square_ns: float = 0  # per bar squared
    sweep_ns: float | None = None  # per candidate and bar, if less than run_ns


@dataclass(frozen=True)
class Builtin:
    target: str  # module:class under finazsm.engines
    engine: str  # its real name, which all the adapters of one engine share
    about: str
    modes: frozenset[CacheMode] = WHOLE_RUNS
    kinds: tuple[Kind, ...] = (Kind.BACKTEST,)
    needs: str = ""  # a module that must be importable
    package: str = ""  # the engine's distribution, whose version is listed
    extra: str = ""  # finazsm's extra that installs it, unless finazsm always does
    oldest_python: tuple[int, int] | None = None  # if its extra installs nothing under an older one
    can: frozenset[str] = frozenset()  # the features that it runs, as capabilities.py names them
    limits: tuple[Limit, ...] = ()
    cost: Cost = Cost()
    both_levels: BothLevels | None = None  # its engine's own rule; None if it follows the file's
    races: bool = False  # whether `finazsm race` enters it by default
    form: str = ""  # how it drives the engine, where several adapters do
    own: bool = False  # the engine is this project's own code, and so not one that a user would choose
    caveats: tuple[Caveat, ...] = ()
    aliases: tuple[str, ...] = ()  # plain names, in lower case
    depends_on_build: bool = False  # only importing it can tell whether it runs
    # For the table of `finazsm conform --all`:
    initials: str = ""  # up to three letters that head its column; by default the engine's first
    defaults: tuple[Default, ...] = ()
    #: Features that it skips, but whose orders it can hand to the engine, so that the drills measure them.
    tries: frozenset[str] = frozenset()
    stated: tuple[Stated, ...] = ()  # the first that covers a skipped drill stands in for it

    @property
    def title(self) -> str:
        return f"{self.engine} ({self.form})" if self.form else self.engine

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(self.title, self.can, self.limits)
