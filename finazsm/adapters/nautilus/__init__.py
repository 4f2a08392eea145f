"""Nautilus Trader: its two engines, and its indicators."""

from functools import partial
from importlib.metadata import version

from finazsm.adapters.entry import COLD, ONLINE, SINGLE, STAGED, Builtin, Kind, Limit
from finazsm.trading.contract import BothLevels


def before_1_231() -> bool:
    return tuple(map(int, version("nautilus_trader").split(".")[:2])) < (1, 231)


GAPS = Limit(
    "stop|target|trail",
    "This version of Nautilus fills a stop or target at its level even when the bar opens past it. "
    "Nautilus 1.231, which needs Python 3.12 or later, fills it at the open.",
    before_1_231,
)
_row = partial(
    Builtin,
    needs="nautilus_trader",
    package="nautilus_trader",
    cannot=(GAPS,),
    both_levels=BothLevels.HIGH_FIRST,
)

ADAPTERS = {
    "NT_FEATURES": _row(
        "nautilus.backtest:Features",
        "Nautilus Trader, fed indicators",
        "Nautilus, fed precomputed indicators",
        STAGED,
    ),
    "NT_ONLINE": _row(
        "nautilus.backtest:Online",
        "Nautilus Trader",
        "Nautilus, indicators updated bar by bar",
        ONLINE,
        races=True,
        aliases=("nautilus", "nautilus-trader"),
    ),
    "NT_ONLINE_FULL": _row(
        "nautilus.backtest:OnlineFull",
        "Nautilus Trader, with analysis",
        "NT_ONLINE with the portfolio analyzer on",
        SINGLE,
    ),
    "NT_ONLINE_STOCK": _row(
        "nautilus.backtest:OnlineStock",
        "Nautilus Trader, unpatched",
        "NT_ONLINE with no patch at all",
        SINGLE,
    ),
    "NT_FEATURES_CHUNKED": _row(
        "nautilus.backtest:FeaturesChunked",
        "Nautilus Trader, fed indicators in chunks",
        "NT_FEATURES, fed in chunks",
        COLD,
    ),
    "NT_ONLINE_CHUNKED": _row(
        "nautilus.backtest:OnlineChunked", "Nautilus Trader, in chunks", "NT_ONLINE, fed in chunks", COLD
    ),
    "NT_RUST": _row(
        "nautilus.rust:Rust",
        "Nautilus Trader, Rust engine",
        "Nautilus's Rust engine",
        races=True,
        aliases=("nautilus-rust",),
        depends_on_build=True,
    ),
    "NT_INDICATORS": _row(
        "nautilus.indicators:Indicators",
        "Nautilus Trader's indicators",
        "Nautilus's own indicators",
        SINGLE,
        (Kind.INDICATOR,),
        cannot=(Limit("stddev", "NT_INDICATORS has no stddev."),),
    ),
}
