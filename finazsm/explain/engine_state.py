"""What an engine's own result holds beside its fills: its cash, refused orders and indicators."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from finazsm.market.bars import Floats


@dataclass(frozen=True, eq=False)
class EngineState:
    engine: str  # as its users call it
    cash: float | None = None  # at the start; None where no order can be too dear, or that is unknown
    leverage: float = 1.0
    #: When each order that it refused for lack of cash was made. None if it does not keep them.
    refused: tuple[int, ...] | None = None
    indicators: Mapping[str, Floats] = field(default_factory=dict)  # by name, with a value for each bar


@dataclass(frozen=True)
class Parting:
    """Where two engines' indicators first differ. Each pair is of side A, then B."""

    names: tuple[str, str]
    bar: int
    values: tuple[float, float]
    formulas: tuple[str | None, str | None]
    reads_later_bars: tuple[bool, bool]
