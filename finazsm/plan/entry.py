"""The fields of one entry of a plan's matrix."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from finazsm.engines.protocol import CacheMode
from finazsm.engines.registry import canonical, plain
from finazsm.plan.schedule import MAX_CANDIDATES, MAX_ROUNDS
from finazsm.plan.synthetic_series import KINDS
from finazsm.plan.universe import MOST_BARS
from finazsm.trading.contract import INDICATORS, Execution


def any_spelling(names: Mapping[str, str]) -> BeforeValidator:
    """Takes any of these names, in any letter case and with - or _, for the one that it stands for."""
    known = {plain(name): code for name, code in names.items()}
    return BeforeValidator(lambda typed: known.get(plain(typed), typed) if isinstance(typed, str) else typed)


Count = Annotated[int, Field(ge=1, le=MOST_BARS, strict=True)]
AdapterName = Annotated[str, AfterValidator(canonical)]
Mode = Annotated[CacheMode, any_spelling({mode: mode for mode in CacheMode})]
MethodName = Literal["alone", "turns", "auto"]
RoundCount = Annotated[int, Field(ge=1, le=MAX_ROUNDS)]
if TYPE_CHECKING:
    IndicatorName = str
    SyntheticKind = str
else:
    IndicatorName = Annotated[Literal[tuple(INDICATORS)], any_spelling({name: name for name in INDICATORS})]
    SyntheticKind = Literal[tuple(KINDS)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class Tuned(Strict):
    """A strategy with parameters of its own."""

    id: str
    """A built-in strategy's name or id, a .toml file, or a name that your own adapters know."""
    params: dict[str, int | float | str | bool] = {}


class Span(Strict):
    """The whole numbers from `first` to `last`."""

    first: int
    last: int
    step: Count = 1


Grid = dict[str, Span | list[int | float]]


class EntryFields(Strict):
    """What a scenario may read of an entry. `catalog.Entry` adds the fields that name scenarios."""

    subjects: list[AdapterName] = Field(min_length=1)
    reference: AdapterName = "VTA_PIPELINE"
    bars: list[Count | Literal["all"]] = Field(["all"], min_length=1)
    """"all" is a real series' full length."""
    cache_modes: list[Mode] = Field([], description="By default, the scenario's usual one.")
    strategies: list[str | Tuned] = Field([], min_length=1, description="By default, the scenario's.")
    executions: list[Execution] = Field([Execution.NEXT_OPEN], min_length=1)
    indicators: list[IndicatorName] = Field(["sma"], min_length=1)
    period: Annotated[int, Field(ge=2)] | None = None
    grid: int = Field(0, ge=0, le=1_000, description="So many consecutive periods in one call.")
    sweeps: list[Count] = Field([4, 8], min_length=1)
    candidates: list[Annotated[int, Field(ge=1, le=MAX_CANDIDATES)]] = Field([10], min_length=1)
    portfolio: bool = False
    """Run on all the series together, with one cash balance."""
    drills: bool = False
    """Run the hand-made bars that try each rule for orders, in place of `bars` and `strategies`."""
    assets: Count | Annotated[list[Count], Field(min_length=1)] | None = None
    synthetic: SyntheticKind | None = Field(None, description="By default, the scenario's usual kind.")
    controls: list[str] = []
    fractions: list[Annotated[float, Field(gt=0, le=1)]] = Field([0.25, 0.5, 1.0], min_length=1)
    extension: float = Field(0.1, gt=0, le=1)
    timeframes: list[Literal["1m", "5m", "1h", "1d"]] = Field(["1m", "5m", "1h", "1d"], min_length=1)
    cores: Count | None = Field(None, description="By default BENCH_CPUS, or 1.")
    allocator: Literal["default", "raised"] = "default"
    method: MethodName | None = Field(None, description="By default, the plan's.")
    rounds: RoundCount | None = None

    @model_validator(mode="after")
    def grids_have_one_line(self) -> Self:
        if self.grid and {"bollinger", "donchian"} & set(self.indicators):
            raise ValueError("a grid needs an indicator with one line, so not bollinger or donchian")
        return self

    def named(self, usual: Sequence[str]) -> list[Tuned]:
        return [Tuned(id=one) if isinstance(one, str) else one for one in self.strategies or usual]

    def asset_counts(self, usual: Sequence[int]) -> Sequence[int]:
        return [self.assets] if isinstance(self.assets, int) else self.assets or usual
