"""PyneCore, which runs Python scripts by TradingView's rules."""

from finazsm.engines.capabilities import ENTRIES, EVERY_FEATURE, EXITS, PRICED_EXITS, Limit
from finazsm.engines.description import Builtin, Cost, Default, Stated

_NEARER = (
    "In a bar that reaches two orders, PyneCore first visits the extreme that is nearer the open, which is "
    "neither stop_first nor high_first."
)
_MARGIN = "`margin_long` and `margin_short` are 100 % by default. The adapter sets 0."
_DEFAULTS = (
    Default(("short of cash",), "The order is refused", _MARGIN),
    Default(("equity below zero",), "A margin call closes the position", _MARGIN),
    Default(
        ("trailing stop",),
        "It trails within the bar, so one bar can raise it and hit it",
        "That is `trail_offset`, a fixed number of ticks. The adapter moves a plain stop at each close.",
    ),
    Default(
        ("life of an entry",),
        "The order waits until it is reached",
        "An order rests until it is cancelled. The adapter cancels an entry after one bar.",
    ),
    Default(("two entries",), "Both fill", "Orders stand alone by default. The adapter sets `oca.cancel`."),
)
ADAPTERS: dict[str, Builtin] = {
    "PYNECORE": Builtin(
        "peers.pynecore.adapter:PyneCore",
        "PyneCore",
        "PyneCore, by TradingView's rules",
        needs="pynecore",
        package="pynesys-pynecore",
        extra="pynecore",
        aliases=("pynesys-pynecore",),
        limits=(
            Limit(
                "stop|trail|stop_price target|target_price",
                f"{_NEARER} So it runs a stop or a target, but not both.",
            ),
            Limit("stop_entry|limit_entry short", f"{_NEARER} So its stop and limit entries only go long."),
            Limit(
                "cash_share next_open",
                "PyneCore sizes a market order at the close that sends it, not at the open that fills it.",
            ),
            Limit(
                "portfolio cash_share|equity_share|max_positions|state",
                "A PyneCore script trades one symbol with an account of its own. So it runs a portfolio only "
                "where the assets share no cash or places, and no rule reads the trade's state.",
            ),
        ),
        can=EVERY_FEATURE,
        cost=Cost(startup_s=0.5, run_ns=25_000, base_mib=80, bar_bytes=450, convert_ns=1800),
        races=True,
        initials="PYN",
        defaults=_DEFAULTS,
        tries=EXITS | PRICED_EXITS | ENTRIES,
        stated=(Stated(("share of cash",), "It sizes from the deciding close"),),
    )
}
