"""What some work asks of an engine, and why an adapter cannot do it."""

from collections.abc import Collection, Iterable

from finazsm.engines.entry import Limit
from finazsm.errors import BadInput, suggestion
from finazsm.language.model import Strategy

#: What a user's adapter may list: the features that each covers, and those in words.
CAPABILITIES = {
    "exits": ("stop|target|trail", "stops and targets"),
    "shares": ("cash_share|equity_share", "sizes by a share of cash or equity"),
    "portfolio": ("portfolio", "portfolios"),
}


def features(
    strategy: Strategy, execution: str, portfolio: bool = False, sweep: bool = False, mode: str = "WARM_DATA"
) -> frozenset[str]:
    """The strategy's own features, and the execution, `portfolio`, `sweep` and the cache mode.

    The only feature of an indicator's work is the indicator's name.
    """
    return strategy.features | {execution, mode, *["portfolio"] * portfolio, *["sweep"] * sweep}


def refusal(limits: Iterable[Limit], needed: Collection[str]) -> str | None:
    for limit in limits:
        if (
            all(any(one in needed for one in word.split("|")) for word in limit.features.split())
            and limit.when()
        ):
            return limit.reason
    return None


def unlisted(name: str, listed: Collection[str]) -> list[Limit]:
    """A user's adapter's limits: whatever it has not opted in to."""
    listed = [listed] if isinstance(listed, str) else listed
    for one in listed:
        if one not in CAPABILITIES:
            hint = suggestion(str(one), CAPABILITIES) or f"Use {', '.join(CAPABILITIES)}."
            raise BadInput(f"{name} lists the unknown capability {one!r}. {hint}")
    return [
        Limit(
            covered,
            f'{name} does not say that it runs {words}. If it does, add "{key}" to its capabilities.',
        )
        for key, (covered, words) in CAPABILITIES.items()
        if key not in listed
    ]
