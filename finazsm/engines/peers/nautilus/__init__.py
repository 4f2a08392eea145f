"""Nautilus Trader: its two engines, and its indicators."""

from dataclasses import replace
from functools import cache, partial

from finazsm.engines.capabilities import (
    ACROSS_ASSETS,
    ALL_INDICATORS,
    CALENDAR,
    COLUMNS,
    ENTRIES,
    EVERY_FEATURE,
    EXITS,
    PRICED_EXITS,
    Limit,
)
from finazsm.engines.description import COLD, ONLINE, SINGLE, STAGED, Builtin, Caveat, Cost, Default, Kind
from finazsm.trading.contract import BothLevels, Execution


@cache
def before_1_231() -> bool:
    from importlib.metadata import version  # slow to import, and every sample reads this table

    return tuple(map(int, version("nautilus_trader").split(".")[:2])) < (1, 231)


NAME = "Nautilus Trader"
GAPS = Limit(
    "stop|target|trail|stop_price|target_price|stop_entry",
    "This version of Nautilus fills a stop or target at its level even when the bar opens past it. "
    "Nautilus 1.231, which needs Python 3.12 or later, fills it at the open.",
    before_1_231,
)
PAIRS = Limit(
    "limit_entry short",
    "This version of Nautilus fills both orders of a pair that the open has passed, so it skips short limit "
    "entries. Nautilus 1.231, which needs Python 3.12 or later, cancels the second.",
    before_1_231,
)
WHOLE_SERIES = Limit(
    f"APPEND_CONTINUE {'|'.join(sorted(CALENDAR | COLUMNS | ACROSS_ASSETS))}",
    "Nautilus is given the calendar, `on`, `column`, `of` and `rank` as lines over the whole series, so it "
    "cannot continue a run that uses them.",
)
QUOTES = Caveat(
    "Nautilus Trader's time includes a price quote that finazsm adds to each bar, so that orders can fill at "
    "the next open.",
    (Execution.NEXT_OPEN,),
)
PATCH = Caveat(
    "Nautilus Trader runs with a patch that skips a slow step of its analyzer (nautilus_trader#4434).",
)
#: Those of the Cython engine, on bars alone.
_DEFAULTS = (
    Default(
        ("market order",),
        "It buys at the deciding close",
        "With bars alone, an order meets the last price. The adapter adds a quote at each open, and holds "
        "the order for it.",
    ),
    Default(
        ("target, gap",),
        "It sells at the target's level, as a resting limit would",
        "A bracket's target is a `LIMIT` order. The adapter sends `MARKET_IF_TOUCHED`.",
    ),
    Default(
        ("both levels, open past the target",),
        "It takes the target, at its level",
        "That is the `LIMIT` order too.",
    ),
    Default(
        ("re-entry",),
        "It buys again at once",
        "Nothing holds a strategy back after a stop. The order manager decides nothing in that bar.",
    ),
    Default(
        ("trailing stop",),
        "It trails within the bar, so one bar can raise it and hit it",
        "That is `TRAILING_STOP_MARKET`, in 1.231. The adapter moves a `STOP_MARKET` order at each close.",
    ),
    Default(
        ("life of an entry",),
        "The order waits until it is reached",
        "Orders are `GTC`. The adapter cancels one after a bar.",
    ),
    Default(
        ("two entries",),
        "Both fill",
        "The adapter sends them as an OCO pair.",
    ),
    Default(
        ("limit entry, gap",),
        "It buys at the limit's level, as a resting order would",
        "That is a `LIMIT` order. The adapter sends `MARKET_IF_TOUCHED`.",
    ),
    Default(
        (),
        "An order larger than a quarter of a bar's volume is split",
        "The adapter raises the volume.",
    ),
    Default(
        (),
        "A cash account cannot go short, and its run stops once it is overdrawn",
        "There is no default account. The adapter uses a frozen margin account, with risk checks bypassed.",
    ),
)
COST = Cost(startup_s=1.1, run_ns=26_000, base_mib=350, bar_bytes=850, convert_ns=4000)
_row = partial(
    Builtin,
    needs="nautilus_trader",
    package="nautilus_trader",
    can=EVERY_FEATURE,
    limits=(GAPS, PAIRS, WHOLE_SERIES),
    cost=COST,
    both_levels=BothLevels.HIGH_FIRST,
    caveats=(QUOTES, PATCH),
    initials="NT",
    tries=EXITS | PRICED_EXITS | ENTRIES,  # which it skips before 1.231
)
_unpatched = partial(_row, caveats=(QUOTES,), cost=replace(COST, run_ns=45_000, square_ns=1.25))

ADAPTERS = {
    "NT_FEATURES": _row(
        "peers.nautilus.cython_adapters:Features",
        NAME,
        "Nautilus, fed precomputed indicators",
        STAGED,
        form="indicators precomputed",
    ),
    "NT_ONLINE": _row(
        "peers.nautilus.cython_adapters:Online",
        NAME,
        "Nautilus, indicators updated bar by bar",
        ONLINE,
        races=True,
        aliases=("nautilus", "nautilus-trader"),
        form="Cython engine",
        defaults=_DEFAULTS,
    ),
    "NT_ONLINE_FULL": _unpatched(
        "peers.nautilus.cython_adapters:OnlineFull",
        NAME,
        "NT_ONLINE with the portfolio analyzer on",
        SINGLE,
        form="with analysis",
    ),
    "NT_ONLINE_STOCK": _unpatched(
        "peers.nautilus.cython_adapters:OnlineStock",
        NAME,
        "NT_ONLINE with no patch at all",
        SINGLE,
        form="unpatched",
    ),
    "NT_FEATURES_CHUNKED": _row(
        "peers.nautilus.cython_adapters:FeaturesChunked",
        NAME,
        "NT_FEATURES, fed in chunks",
        COLD,
        cost=replace(COST, run_ns=32_000, bar_bytes=100),
        form="precomputed, in chunks",
    ),
    "NT_ONLINE_CHUNKED": _row(
        "peers.nautilus.cython_adapters:OnlineChunked",
        NAME,
        "NT_ONLINE, fed in chunks",
        COLD,
        cost=replace(COST, run_ns=32_000, bar_bytes=50),
        form="in chunks",
    ),
    "NT_RUST": _unpatched(
        "peers.nautilus.rust_engine:Rust",
        NAME,
        "Nautilus's Rust engine",
        races=True,
        aliases=("nautilus-rust",),
        cost=replace(COST, startup_s=1.0, run_ns=10_000, bar_bytes=1500),
        depends_on_build=True,
        form="Rust engine",
    ),
    "NT_INDICATORS": _row(
        "peers.nautilus.indicator_adapter:Indicators",
        NAME,
        "Nautilus's own indicators",
        SINGLE,
        (Kind.INDICATOR,),
        can=ALL_INDICATORS - {"stddev"},
        limits=(),
        cost=Cost(startup_s=1.0, run_ns=400, base_mib=300, bar_bytes=150),
        form="its indicators",
    ),
}
