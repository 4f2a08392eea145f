"""Whether a cell makes sense, and whether an adapter can run it. Each refusal has its reason."""

from collections.abc import Collection, Iterable

from finazsm.engines import environment
from finazsm.engines.builtin import BUILTINS
from finazsm.engines.own_strategy import own_strategies
from finazsm.engines.programs.adapter import unlisted
from finazsm.engines.protocol import WHOLE_RUNS, CacheMode
from finazsm.engines.registry import Unavailable
from finazsm.errors import BadInput, suggestion
from finazsm.language import lookup
from finazsm.plan.model import SkipCode
from finazsm.plan.scenarios.cells import Cell
from finazsm.plan.work import Backtest, OnStrategy, Search, WalkForward, features_of

SHARED_DATES = ' To use only the stamps that all assets share, start the strategy with dates = "shared".'


class Skipped(Exception):
    """A cell cannot run, for the code and reason in `args`."""


def _check_mode(cell: Cell) -> None:
    work, mode = cell.work, cell.cache_mode
    if isinstance(work, WalkForward) and mode is not CacheMode.OPT_FULL:
        raise Skipped(SkipCode.NOT_APPLICABLE, f"A walk-forward runs in OPT_FULL, not in {mode}.")
    if not isinstance(work, Backtest) and mode not in WHOLE_RUNS:
        raise Skipped(SkipCode.NOT_APPLICABLE, f"{mode} is for single backtests.")
    if mode is CacheMode.OPT_FULL and not isinstance(work, Search):
        raise Skipped(SkipCode.NOT_APPLICABLE, "OPT_FULL is for sweeps: give a number of candidates.")
    if mode is CacheMode.APPEND_CONTINUE and isinstance(work, Backtest) and not work.split:
        raise Skipped(SkipCode.INSUFFICIENT_BARS, "A continued run needs at least 2 bars.")
    if mode is CacheMode.APPEND_CONTINUE and (ahead := features_of(work, False, mode) & {"last_of", "on"}):
        reason = (
            f"`{min(ahead)}` reads the next bar's stamp, which a run that will be continued does not have."
        )
        raise Skipped(SkipCode.NOT_APPLICABLE, f"{work.name} cannot be continued: {reason}")


class Feasibility:
    """It asks each adapter once, since that may take a process."""

    def __init__(self) -> None:
        self.abilities: dict[str, environment.Abilities | Unavailable] = {}

    def check(self, cell: Cell, adapters: Iterable[str]) -> None:
        for adapter in adapters:
            self._check_adapter(adapter, cell)
        _check_mode(cell)

    def are_own_strategies(self, adapters: Iterable[str], params: Collection[str]) -> bool:
        """Whether each is a function that runs on prices and these parameters, with no strategy given."""
        each = []
        for adapter in adapters:
            can = None if environment.split(adapter)[0] in BUILTINS else self._abilities(adapter)
            if not isinstance(can, environment.Abilities) or can.arguments is None:
                return False
            each.append(can.arguments)
        return own_strategies(each, params)

    def _abilities(self, adapter: str) -> environment.Abilities | Unavailable:
        if adapter not in self.abilities:
            try:
                self.abilities[adapter] = environment.abilities(adapter)
            except Unavailable as error:
                self.abilities[adapter] = error
        return self.abilities[adapter]

    def _check_adapter(self, adapter: str, cell: Cell) -> None:
        can, work, (name, place) = self._abilities(adapter), cell.work, environment.split(adapter)
        if isinstance(can, Unavailable):
            kernel = name == "VTA_AVX2" or place == environment.AVX2
            raise Skipped(SkipCode.KERNEL_UNAVAILABLE if kernel else SkipCode.ADAPTER_UNAVAILABLE, str(can))
        if work.kind not in can.kinds:
            reason = f"{adapter} does no {work.kind} work. See `finazsm adapters`."
            raise Skipped(SkipCode.NOT_APPLICABLE, reason)
        needed = {cell.cache_mode, *([CacheMode.OPT_FULL] if isinstance(work, Search) else [])}
        if missing := needed - can.modes:
            reason = f"{min(missing)} makes no sense for {adapter}, which has {', '.join(sorted(can.modes))}."
            raise Skipped(SkipCode.NOT_APPLICABLE, reason)
        if name in BUILTINS and not work.has_oracle:
            hint = suggestion(work.name, lookup.built_in()) or "`finazsm strategies` lists the built-in ones."
            raise BadInput(
                f"{adapter} has no strategy {work.name!r}. {hint} A strategy file's name ends in .toml; "
                "any other strategy needs adapters of your own on both sides."
            )
        if can.arguments is not None and not work.has_oracle:
            return  # a function that is its own strategy is asked for nothing that it could lack
        listed = can.strategies
        if listed is not None and isinstance(work, OnStrategy) and (why := unlisted(listed, work.strategy)):
            raise Skipped(SkipCode.NOT_APPLICABLE, f"{adapter} {why[0]}. {why[1]}")
        features = features_of(work, bool(cell.part.assets), cell.cache_mode, cell.part.own_dates)
        if refusal := can.capabilities.refusal(features):
            only_dates = not can.capabilities.refusal(features - {"own_dates"})
            raise Skipped(SkipCode.NOT_APPLICABLE, refusal + SHARED_DATES * only_dates)
