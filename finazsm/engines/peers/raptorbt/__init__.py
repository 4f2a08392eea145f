"""raptorbt. See docs/engines/peers.md."""

from finazsm.engines.capabilities import EVERY_FEATURE
from finazsm.engines.description import STAGED, Builtin, Cost, Default
from finazsm.trading.contract import BothLevels

_DEFAULTS = (
    Default(
        ("market order",),
        "It buys at the deciding close",
        "`fill_timing` is `same_bar_close`. The adapter sets `next_bar_open`, as the other defaults here "
        "assume.",
    ),
    Default(
        ("last bar",),
        "It is sold at the last close",
        "Its table of trades has an exit there, for the reason `EndOfData`. The adapter leaves that out.",
    ),
    Default(
        ("flip",),
        "It only closes the position",
        "A run has one `direction`, long by default. The adapter makes a run for each side, and joins "
        "their fills.",
    ),
    Default(
        ("share of cash",),
        "It sizes from the deciding close",
        "The array runner does. The adapter steps a session, and works out the size at the open.",
    ),
    Default(
        ("short of cash",),
        "It buys what the cash pays for",
        "It also trades fractions of a unit. The adapter gives it ample capital, and a `lot_size`.",
    ),
    Default(
        ("entry past the stop",),
        "It stays long: the stop was rejected, or set from the fill",
        "The stop is set from the fill.",
    ),
    Default(
        ("basis of a level",),
        "The stop is a fraction of the fill's price",
        "That is `set_fixed_stop`. The adapter gives a session the level as a price.",
    ),
    Default(
        ("re-entry",),
        "It waits for the condition to end and return",
        "The array runner does. The adapter steps a session, under the order manager.",
    ),
    Default(
        ("life of an entry",),
        "The order waits until it is reached",
        "The adapter sends it anew for each bar. That also makes a limit fill a gap at the open: an older "
        "one fills at its level.",
    ),
    Default(
        ("entry that reverses",),
        "The reversal is two fills",
        "It reports an exit and an entry. The adapter joins them.",
    ),
    Default(
        ("two entries",),
        "Both fill",
        "The adapter joins them with `link_oco`.",
    ),
    Default(
        (),
        "It charges 0.1 % of each fill",
        "That is `fees`. The adapter sets 0, and works out the strategy's own fee.",
    ),
)
ADAPTERS: dict[str, Builtin] = {
    "RAPTORBT": Builtin(
        "peers.raptorbt.adapter:Raptorbt",
        "raptorbt",
        "its Rust array runner and sessions",
        STAGED,
        needs="raptorbt",
        package="raptorbt",
        extra="raptorbt",
        both_levels=BothLevels.STOP_FIRST,
        can=EVERY_FEATURE,
        cost=Cost(startup_s=0.3, run_ns=150, base_mib=100, bar_bytes=150),
        races=True,
        defaults=_DEFAULTS,
    )
}
