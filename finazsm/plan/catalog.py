"""The catalog and users' plan files: their schema, and reading them."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    model_validator,
)

from finazsm.engines.protocol import CacheMode
from finazsm.engines.registry import canonical, plain
from finazsm.errors import BadInput
from finazsm.home import CATALOG, is_plan_file
from finazsm.plan.scenarios import SCENARIOS, USUAL
from finazsm.plan.universe import MOST_BARS, PREFIXES
from finazsm.trading.contract import INDICATORS, Execution

MAX_CANDIDATES = 100_000
MAX_ROUNDS = 1_000


def _plainly(names: Mapping[str, str]) -> BeforeValidator:
    """Takes any of these names, in any letter case and with - or _, for the one that it stands for."""
    known = {plain(name): code for name, code in names.items()}
    return BeforeValidator(lambda typed: known.get(plain(typed), typed) if isinstance(typed, str) else typed)


Count = Annotated[int, Field(ge=1, le=MOST_BARS, strict=True)]
AdapterName = Annotated[str, AfterValidator(canonical)]
Mode = Annotated[CacheMode, _plainly({mode: mode for mode in CacheMode})]
MethodName = Literal["alone", "turns", "auto"]
if TYPE_CHECKING:
    ScenarioId = str
    IndicatorName = str
    Arm = str
    SyntheticKind = str
else:
    _SCENARIOS = {name: one.id for one in SCENARIOS.values() for name in (one.id, one.name)}
    ScenarioId = Annotated[Literal[tuple(SCENARIOS)], _plainly(_SCENARIOS)]
    IndicatorName = Annotated[Literal[tuple(INDICATORS)], _plainly({name: name for name in INDICATORS})]
    Arm = Literal[tuple(arm for scenario in SCENARIOS.values() for arm in scenario.arms)]
    SyntheticKind = Literal[tuple(PREFIXES)]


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


class Entry(Strict):
    """One block of the matrix: every combination of its lists becomes a case or a declaration."""

    scenario: ScenarioId = USUAL.id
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
    controls: list[Arm] = Field([], description="By default, all of the scenario's.")
    fractions: list[Annotated[float, Field(gt=0, le=1)]] = Field([0.25, 0.5, 1.0], min_length=1)
    extension: float = Field(0.1, gt=0, le=1)
    timeframes: list[Literal["1m", "5m", "1h", "1d"]] = Field(["1m", "5m", "1h", "1d"], min_length=1)
    cores: Count | None = Field(None, description="By default BENCH_CPUS, or 1.")
    allocator: Literal["default", "raised"] = "default"
    method: MethodName | None = Field(None, description="By default, the plan's.")
    rounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS)] | None = None

    @model_validator(mode="after")
    def grids_have_one_line(self) -> Self:
        if self.grid and {"bollinger", "donchian"} & set(self.indicators):
            raise ValueError("a grid needs an indicator with one line, so not bollinger or donchian")
        return self

    def named(self, usual: Sequence[str]) -> list[Tuned]:
        return [Tuned(id=one) if isinstance(one, str) else one for one in self.strategies or usual]

    def asset_counts(self, usual: Sequence[int]) -> Sequence[int]:
        return [self.assets] if isinstance(self.assets, int) else self.assets or usual


class PlanSpec(Strict):
    """A named plan in the catalog, or the whole of a user's plan file."""

    name: str = Field(default="", pattern=r"^[\w-]{0,60}$", description="By default, the file's name.")
    quiet: Literal["warn", "enforce"] = "enforce"
    rounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS)] | None = None
    """Measured rounds for every case, with no warm-up. By default the case's size decides."""
    method: MethodName = "alone"
    symbol: str | None = None
    """Which of the user's series one-asset scenarios take."""
    grids: dict[str, Grid] = {}
    """By strategy, in place of its own grid."""
    matrix: list[Entry] = Field(min_length=1)
    _repeated: list[str] = PrivateAttr([])

    @property
    def repeated_keys(self) -> list[str]:
        """Those that one object of the plan's file holds twice."""
        return self._repeated


class Catalog(Strict):
    symbols: list[str]
    """Real series are taken in this order, then the longest first."""
    plans: dict[str, PlanSpec]


Model = TypeVar("Model", bound=Strict)


def explained(error: ValidationError) -> str:
    first = error.errors()[0]
    place = "".join(
        f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"] if str(p).isalnum() or "_" in str(p)
    )
    given = f" (it is {first['input']!r})" if first["loc"] and not isinstance(first["input"], dict) else ""
    return f"{place.lstrip('.')}{': ' if place else ''}{first['msg']}{given}"


def read_model(path: Path, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValidationError as error:
        raise BadInput(f"{path}: {explained(error)}. Mend it; docs/plans.md lists the fields.") from None


def _repeated_keys(text: bytes) -> list[str]:
    found: list[str] = []

    def note(pairs: list[tuple[str, Any]]) -> None:
        found.extend(key for key, times in Counter(key for key, _ in pairs).items() if times > 1)

    json.loads(text, object_pairs_hook=note)
    return found


def read_catalog() -> Catalog:
    return read_model(CATALOG, Catalog)


def plan_name(text: str) -> str:
    """Text as the start of a folder's name. Other scripts' vowel signs are no \\w, and must stay."""
    name = re.sub(r"[^\w\x80-\U0010ffff-]+", "_", text)[:60]
    return name.encode(errors="ignore")[:200].decode(errors="ignore")


def find_plan(name_or_file: str) -> PlanSpec:
    if is_plan_file(name_or_file):
        spec = read_model(Path(name_or_file), PlanSpec)
        spec._repeated = _repeated_keys(Path(name_or_file).read_bytes())
        return spec.model_copy(update={"name": spec.name or plan_name(Path(name_or_file).stem)})
    plans = read_catalog().plans
    if name_or_file not in plans:
        raise BadInput(f"Unknown plan {name_or_file!r}. Use {', '.join(plans)}, or a .json plan file.")
    return plans[name_or_file].model_copy(update={"name": name_or_file})


def one_entry(**fields: Any) -> PlanSpec:
    """A plan of a single entry, from a command's flags."""
    try:
        return PlanSpec(name="compare", matrix=[Entry(**fields)])
    except ValidationError as error:
        raise BadInput(f"{explained(error)}. Change that option.") from None


if __name__ == "__main__":
    CATALOG.with_suffix(".schema.json").write_text(json.dumps(Catalog.model_json_schema(), indent=1) + "\n")
