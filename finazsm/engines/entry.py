"""What is known of a built-in adapter without importing its engine."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from finazsm.engines.protocol import WHOLE_RUNS, CacheMode
from finazsm.trading.contract import BothLevels

ALL = frozenset(CacheMode)
STAGED = ALL - {CacheMode.APPEND_CONTINUE}
ONLINE = WHOLE_RUNS | {CacheMode.APPEND_CONTINUE}
SINGLE = frozenset({CacheMode.COLD_PROCESS_FULL, CacheMode.WARM_DATA})
COLD = frozenset({CacheMode.COLD_PROCESS_FULL})


class Kind(StrEnum):
    """The kinds of work that an adapter may take."""

    BACKTEST = "backtest"  # sweeps and walk-forward too
    INDICATOR = "indicator"  # grids of periods too
    SWEEPS = "indicator sweeps"  # several grids on a budget of cores


@dataclass(frozen=True)
class Limit:
    """Work that has all of `features` is declared. `capabilities.features` lists them."""

    features: str  # separated by spaces; a|b is either
    reason: str  # a sentence for a user, which names the engine
    when: Callable[[], bool] = lambda: True  # for a limit of some versions only; it imports no engine


@dataclass(frozen=True)
class Builtin:
    target: str  # module:class under finazsm.engines
    title: str  # the engine's real name, as a league shows it
    about: str
    modes: frozenset[CacheMode] = WHOLE_RUNS
    kinds: tuple[Kind, ...] = (Kind.BACKTEST,)
    needs: str = ""  # a module that must be importable
    package: str = ""  # what to install for it, the engine itself first
    cannot: tuple[Limit, ...] = ()
    both_levels: BothLevels | None = None  # its engine's own rule; None if it follows the file's
    races: bool = False  # whether `finazsm race` enters it by default
    own: bool = False  # an engine that is this project's own code
    asides: tuple[Limit, ...] = ()  # what is said beside its figure, for work with those features
    aliases: tuple[str, ...] = ()  # plain names, in lower case
    depends_on_build: bool = False  # only importing it can tell whether it runs
