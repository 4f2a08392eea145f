"""What some work asks of an engine, what an engine lists, and the reason when the two do not meet.

Both are sets of features: the strategy's operators, its kinds of order and size, the execution and
`portfolio`. An engine runs only what it lists, so a new feature is skipped until someone adds it.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from finazsm.engines.protocol import CacheMode
from finazsm.errors import BadInput, suggestion
from finazsm.language.model import Strategy
from finazsm.language.primitives import PRIMITIVES, STATE
from finazsm.trading.contract import INDICATORS

# The primitives for which an engine must hand over more than one asset's prices and volume.
CALENDAR = frozenset({"calendar", "first_of", "last_of", "on"})
COLUMNS = frozenset({"column"})
ACROSS_ASSETS = frozenset({"of", "rank"})
#: Every other, for an engine that leaves those it lacks to runtime/arrays.py or runtime/stream.py.
ALL_OPERATORS = frozenset(PRIMITIVES).difference(CALENDAR, COLUMNS, ACROSS_ASSETS, STATE)
ALL_INDICATORS = frozenset(INDICATORS)
# These groups never grow: a new kind of order gets a name of its own, which each engine must list.
MARKET_ORDERS = frozenset({"short", "next_open", "same_close"})  # of a fixed size, to either side
EXITS = frozenset({"stop", "target", "trail"})
SHARES = frozenset({"cash_share", "equity_share"})
STANDARD_ORDERS = MARKET_ORDERS | EXITS | SHARES
PORTFOLIO = frozenset({"portfolio"})
PRICED_EXITS = frozenset({"stop_price", "target_price"})
ENTRIES = frozenset({"stop_entry", "limit_entry"})
UNIT_FEES = frozenset({"fee_per_unit", "fee_minimum"})
#: What a user's adapter may list in `capabilities`: the features that each covers, and those in words.
USER_CAPABILITIES = {
    "exits": (EXITS, "stops and targets"),
    "shares": (SHARES, "sizes by a share of cash or equity"),
    "portfolio": (PORTFOLIO, "portfolios"),
    "calendar": (CALENDAR, "the calendar and higher time frames"),
    "columns": (COLUMNS, "the data's other columns"),
    "ranking": (ACROSS_ASSETS, "lines that read other assets"),
    "state": (frozenset({"state"}), "rules that read the trade's state"),
    "levels": (PRICED_EXITS, "stops and targets at a formula's price"),
    "entries": (ENTRIES, "stop and limit entries"),
    "lots": (frozenset({"lot"}), "sizes in lots"),
    "sizing": (frozenset({"size_formula", "resize", "max_positions"}), "sizes as formulas or limited places"),
    "fees": (UNIT_FEES, "fees per unit and minimum fees"),
    "own_dates": (frozenset({"own_dates"}), "assets with their own dates"),
}
#: All that a backtest can ask for.
EVERY_FEATURE = ALL_OPERATORS.union(MARKET_ORDERS, *(covered for covered, _ in USER_CAPABILITIES.values()))


def features(
    strategy: Strategy,
    execution: str,
    portfolio: bool = False,
    sweep: bool = False,
    mode: str = "WARM_DATA",
    own_dates: bool = False,
) -> frozenset[str]:
    """Those of a backtest. The only feature of an indicator's work is the indicator's name."""
    operators = strategy.definition.primitives if strategy.definition else frozenset()
    shape = {"portfolio": portfolio, "sweep": sweep, "own_dates": own_dates}
    return strategy.features | operators | {execution, mode} | {name for name in shape if shape[name]}


@dataclass(frozen=True)
class Limit:
    """Why an engine skips work: a feature that it does not list, or a combination of some that it does."""

    features: str  # the work has all of these, separated by spaces; a|b is either
    reason: str  # a sentence for a user, which names the engine
    when: Callable[[], bool] = lambda: True  # for a limit of some versions only; it imports no engine

    def meets(self, needed: Collection[str]) -> bool:
        return all(any(one in needed for one in word.split("|")) for word in self.features.split())


@dataclass(frozen=True)
class Capabilities:
    engine: str  # its name in a reason
    listed: frozenset[str]
    limits: tuple[Limit, ...] = ()

    def refusal(self, needed: Collection[str]) -> str | None:
        """Why it skips work that has those features, if it does."""
        for limit in self.limits:
            if limit.meets(needed) and limit.when():
                return limit.reason
        # An engine's cache modes, which include sweeps, are checked apart.
        missing = sorted({*needed} - self.listed - {*CacheMode, "sweep"})
        names = ", ".join(f"`{name}`" for name in missing)
        return f"{self.engine} does not list {names} among what it runs." if missing else None


def of_user_adapter(name: str, listed: Collection[str]) -> Capabilities:
    """It is handed the strategy's text, so it answers for the operators itself."""
    listed = [listed] if isinstance(listed, str) else listed
    for one in listed:
        if one not in USER_CAPABILITIES:
            hint = suggestion(str(one), USER_CAPABILITIES) or f"Use {', '.join(USER_CAPABILITIES)}."
            raise BadInput(f"{name} lists the unknown capability {one!r}. {hint}")
    can, limits = ALL_OPERATORS | MARKET_ORDERS | ALL_INDICATORS, []
    for key, (covered, words) in USER_CAPABILITIES.items():
        if key in listed:
            can |= covered
        else:
            reason = f'{name} does not say that it runs {words}. If it does, add "{key}" to its capabilities.'
            limits.append(Limit("|".join(sorted(covered)), reason))
    return Capabilities(name, can, tuple(limits))
