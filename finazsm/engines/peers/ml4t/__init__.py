"""ml4t-backtest."""

from finazsm.engines.capabilities import ENTRIES, EVERY_FEATURE, Limit
from finazsm.engines.description import Builtin, Cost, Default
from finazsm.trading.contract import BothLevels

_DEFAULTS = (
    Default(
        ("short sale",),
        "Nothing is sold",
        "`allow_short_selling` is off. The adapter turns it on, as the other drills that go short assume.",
    ),
    Default(
        ("share of cash",),
        "It sizes from the deciding close",
        "`order_target_percent` divides by the close. The adapter sizes at the open.",
    ),
    Default(
        ("short of cash",),
        "The order is refused",
        "`reject_on_insufficient_cash` is on. The adapter sets `skip_cash_validation`.",
    ),
    Default(
        ("entry bar",),
        "The stop is live only from the next bar",
        "`NEXT_BAR` mode tests a position's rules before it fills the open's orders. The adapter fills at "
        "the open in `SAME_BAR` mode, and then has the rules tested.",
    ),
    Default(
        ("entry past the stop",),
        "It stays long: the stop was rejected, or set from the fill",
        "The stop is set from the fill.",
    ),
    Default(
        ("basis of a level",),
        "The stop is a fraction of the fill's price",
        "`stop_level_basis` is `FILL_PRICE`. The adapter gives each rule its level as the base price.",
    ),
    Default(
        ("flip on a gap",),
        "The old stop fills as well as the flip",
        "The position's rules are tested first. The adapter drops the levels when it decides to flip.",
    ),
    Default(
        ("trailing stop",),
        "It trails the closes",
        "`trail_hwm_source` is `CLOSE`. The adapter moves a `StopLoss` at each close.",
    ),
    Default(
        ("life of an entry",),
        "The order waits until it is reached",
        "`cancel_policy` is `NEVER`. The adapter cancels the order after a bar.",
    ),
)
ADAPTERS: dict[str, Builtin] = {
    "ML4T": Builtin(
        "peers.ml4t.adapter:Ml4t",
        "ml4t-backtest",
        "ml4t-backtest",
        needs="ml4t",
        package="ml4t-backtest",
        extra="ml4t",
        oldest_python=(3, 12),
        aliases=("ml4t-backtest",),
        limits=(
            Limit("limit_entry", "ml4t-backtest fills a limit at its level even if the bar opens past it."),
            Limit(
                "stop_entry short",
                "ml4t-backtest has no orders that cancel each other, so its stop entries only go long.",
            ),
            Limit(
                "stop_entry same_close|own_dates|resize",
                "A stop entry needs ml4t-backtest's NEXT_BAR mode, which cannot fill at the same close, and "
                "which this adapter does not use for assets' own dates or for resizing.",
            ),
        ),
        both_levels=BothLevels.STOP_FIRST,
        can=EVERY_FEATURE - {"limit_entry"},
        cost=Cost(startup_s=1.0, run_ns=75_000, base_mib=200, bar_bytes=700),
        races=True,
        defaults=_DEFAULTS,
        tries=ENTRIES,
    )
}
