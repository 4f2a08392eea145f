"""vectorbt, tuned and as its own docs use it. See docs/engines/vectorbt.md."""

from dataclasses import replace

from finazsm.engines.capabilities import ENTRIES, EVERY_FEATURE, PRICED_EXITS, Limit
from finazsm.engines.description import NO_SUCH_ORDER, STAGED, TUNED, USUAL, Builtin, Cost, Default, Stated
from finazsm.trading.contract import BothLevels

_CALLBACKS = "That takes a Numba callback, which its Rust engine cannot call and finazsm does not write."
_LIMITS = (
    Limit("stop_entry|limit_entry", "vectorbt has no stop or limit order to enter with."),
    Limit(
        "stop_price|target_price",
        f"vectorbt's stops are set at the entry, and `stop_price` and `target_price` move. {_CALLBACKS}",
    ),
    Limit(
        "state",
        "vectorbt is given its signals and sizes before it runs, and these read the trade's `state`. "
        + _CALLBACKS,
    ),
    Limit(
        "resize|max_positions stop|target|trail",
        "vectorbt runs `resize` and `max_positions` on its simulator of orders, which has no stops.",
    ),
)
_DEFAULTS = (
    Default(
        ("market order",),
        "It buys at the deciding close",
        "`price` is the close of the signal's row. The adapter gives the next open as that row's price. "
        "The other defaults here are with the signals moved on a bar, and `price` the open.",
    ),
    Default(
        ("share of cash",),
        "It sizes from the price that it pays, in fractions of a unit",
        "`size_granularity` is not set. The adapter trades whole lots.",
    ),
    Default(
        ("short of cash",),
        "It buys what the cash pays for",
        "`allow_partial` is on. The adapter gives it unlimited cash.",
    ),
    Default(
        ("equity below zero",),
        "It buys back only what the cash pays for",
        "That is `allow_partial` too.",
    ),
    Default(
        ("entry bar",),
        "The stop is live only from the next bar",
        "Stops are not tested on an order's own row. The adapter keeps the order on the row of its "
        "signal, a bar earlier.",
    ),
    Default(
        ("entry past the stop",),
        "It stays long: the stop was rejected, or set from the fill",
        "The stop is set from the entry bar's close.",
    ),
    Default(
        ("basis of a level",),
        "The stop is a fraction of the entry bar's close",
        "That is `stop_entry_price`. The adapter passes a base price that makes the levels exact.",
    ),
    Default(
        ("exit against a stop",),
        "The stop displaces the market order",
        "A row has one order, and a stop comes before a signal. The adapter's signal is a row earlier.",
    ),
    Default(
        ("re-entry",),
        "It buys again at once",
        "A signal in the row after a stop counts. The adapter's signal is in the stop's own row, where "
        "the stop displaces it.",
    ),
    Default(
        ("trailing stop",),
        "It trails the highs, but not that of the entry bar",
        "`sl_trail` starts from the close of the order's row, which the adapter puts a bar earlier.",
    ),
)
_TUNED = Builtin(
    "peers.vectorbt.adapter:Vectorbt",
    "vectorbt",
    "its kernels, called directly",
    STAGED,
    needs="vectorbt",
    package="vectorbt",
    extra="vectorbt",
    both_levels=BothLevels.STOP_FIRST,
    can=EVERY_FEATURE - ENTRIES - PRICED_EXITS - {"state"},
    limits=_LIMITS,
    cost=Cost(startup_s=2.7, run_ns=80, base_mib=340, bar_bytes=65, sweep_ns=40),
    races=True,
    form=TUNED,
    initials="VBT",
    defaults=_DEFAULTS,
    stated=(Stated(ENTRIES, NO_SUCH_ORDER), Stated(PRICED_EXITS, "Such a level needs a Numba callback")),
)
ADAPTERS: dict[str, Builtin] = {
    "VECTORBT": _TUNED,
    "VECTORBT_USUAL": replace(
        _TUNED,
        target="peers.vectorbt.usual:Usual",
        form=USUAL,
        about="pandas and Portfolio.from_signals",
        cost=Cost(startup_s=2.7, run_ns=250, base_mib=340, bar_bytes=130, sweep_ns=70),
    ),
}
