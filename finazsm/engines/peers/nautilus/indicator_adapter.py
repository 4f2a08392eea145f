"""NT_INDICATORS: Nautilus's own indicators as they are, updated one bar at a time."""

from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from finazsm.engines.peers.nautilus.native_operators import fastest
from finazsm.engines.protocol import Adapter
from finazsm.errors import BadInput
from finazsm.market.bars import Bars, Floats
from finazsm.trading.contract import Indicator

#: Nautilus's class, and the columns that its `update_raw` takes.
CLASSES = {
    "sma": ("SimpleMovingAverage", ("close",)),
    "ema": ("ExponentialMovingAverage", ("close",)),
    "rma": ("WilderMovingAverage", ("close",)),
    "rsi": ("RelativeStrengthIndex", ("close",)),
    "atr": ("AverageTrueRange", ("high", "low", "close")),
    "bollinger": ("BollingerBands", ("high", "low", "close")),
    "donchian": ("DonchianChannel", ("high", "low")),
}


class Indicators(Adapter):
    distributions = ("nautilus_trader",)
    settings = (
        "Each indicator has its default options, and takes one bar at a time through update_raw.",
        "The Rust classes run periods up to 1,024, and the Cython classes longer ones.",
        "Its RSI, which runs from 0 to 1, is multiplied by 100.",
    )

    def convert(self, bars: Bars) -> dict[str, Floats]:
        return {name: getattr(bars, name).astype(np.float64) for name in ("high", "low", "close")}

    def values(self, data: dict[str, Floats], indicator: Indicator) -> Sequence[Floats]:
        if indicator.name not in CLASSES:
            raise BadInput(f"Nautilus has no {indicator.name} indicator. Use {', '.join(CLASSES)}.")
        name, columns = CLASSES[indicator.name]
        own = fastest(name, indicator.period, *([indicator.k] if indicator.name == "bollinger" else []))
        read, width = attrgetter(*indicator.lines), len(indicator.lines)
        updates = map(own.update_raw, *(data[column].data for column in columns))
        rows = np.fromiter((read(own) for _ in updates), (np.float64, width) if width > 1 else np.float64)
        rows[: indicator.first] = np.nan
        if indicator.name == "rsi":
            rows *= 100
        return list(rows.reshape(-1, width).T)
