"""Nautilus Trader: its two engines, and its indicators."""

from functools import partial

from finazsm.engines.entry import COLD, ONLINE, SINGLE, STAGED, Builtin, Kind, Limit
from finazsm.trading.contract import BothLevels


def before_1_231() -> bool:
    from importlib.metadata import version  # slow to import, and every sample reads this table

    return tuple(map(int, version("nautilus_trader").split(".")[:2])) < (1, 231)


GAPS = Limit(
    "stop|target|trail",
    "This version of Nautilus fills a stop or target at its level even when the bar opens past it. "
    "Nautilus 1.231, which needs Python 3.12 or later, fills it at the open.",
    before_1_231,
)
QUOTES = Limit(
    "next_open",
    "A fifth to a third of Nautilus's time is a price quote that finazsm adds to each bar, so that orders "
    "can fill at the next open. Filling at the close needs none, but has it match orders within bars.",
)
PATCH = Limit(
    "next_open|same_close",
    "Nautilus Trader runs with a patch that skips a slow step of its analyzer (nautilus_trader#4434). "
    "Without it, 1.231 takes several times as long on runs with many trades.",
)
_row = partial(
    Builtin,
    needs="nautilus_trader",
    package="nautilus_trader",
    cannot=(GAPS,),
    both_levels=BothLevels.HIGH_FIRST,
    asides=(QUOTES, PATCH),
)
_unpatched = partial(_row, asides=(QUOTES,))

ADAPTERS = {
    "NT_FEATURES": _row(
        "peers.nautilus.backtest:Features",
        "Nautilus Trader (indicators precomputed)",
        "Nautilus, fed precomputed indicators",
        STAGED,
    ),
    "NT_ONLINE": _row(
        "peers.nautilus.backtest:Online",
        "Nautilus Trader",
        "Nautilus, indicators updated bar by bar",
        ONLINE,
        races=True,
        aliases=("nautilus", "nautilus-trader"),
    ),
    "NT_ONLINE_FULL": _unpatched(
        "peers.nautilus.backtest:OnlineFull",
        "Nautilus Trader (with analysis)",
        "NT_ONLINE with the portfolio analyzer on",
        SINGLE,
    ),
    "NT_ONLINE_STOCK": _unpatched(
        "peers.nautilus.backtest:OnlineStock",
        "Nautilus Trader (unpatched)",
        "NT_ONLINE with no patch at all",
        SINGLE,
    ),
    "NT_FEATURES_CHUNKED": _row(
        "peers.nautilus.backtest:FeaturesChunked",
        "Nautilus Trader (precomputed, in chunks)",
        "NT_FEATURES, fed in chunks",
        COLD,
    ),
    "NT_ONLINE_CHUNKED": _row(
        "peers.nautilus.backtest:OnlineChunked",
        "Nautilus Trader (in chunks)",
        "NT_ONLINE, fed in chunks",
        COLD,
    ),
    "NT_RUST": _unpatched(
        "peers.nautilus.rust:Rust",
        "Nautilus Trader (Rust engine)",
        "Nautilus's Rust engine",
        races=True,
        aliases=("nautilus-rust",),
        depends_on_build=True,
    ),
    "NT_INDICATORS": _row(
        "peers.nautilus.indicators:Indicators",
        "Nautilus Trader's indicators",
        "Nautilus's own indicators",
        SINGLE,
        (Kind.INDICATOR,),
        cannot=(Limit("stddev", "NT_INDICATORS has no stddev."),),
    ),
}
