"""The catalog and users' plan files: their schema, and reading them."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import (
    Field,
    PrivateAttr,
    ValidationError,
)

from finazsm.errors import BadInput
from finazsm.home import CATALOG, is_plan_file
from finazsm.plan.entry import EntryFields, Grid, MethodName, RoundCount, Strict, any_spelling
from finazsm.plan.scenarios import SCENARIOS, USUAL

if TYPE_CHECKING:
    ScenarioId = str
    Arm = str
else:
    _SCENARIOS = {name: one.id for one in SCENARIOS.values() for name in (one.id, one.name)}
    ScenarioId = Annotated[Literal[tuple(SCENARIOS)], any_spelling(_SCENARIOS)]
    Arm = Literal[tuple(arm for scenario in SCENARIOS.values() for arm in scenario.arms)]


class Entry(EntryFields):
    """One block of the matrix: every combination of its lists becomes a case, or is skipped with a reason."""

    scenario: ScenarioId = USUAL.id
    controls: list[Arm] = Field([], description="By default, all of the scenario's.")


class PlanSpec(Strict):
    """A named plan in the catalog, or the whole of a user's plan file."""

    name: str = Field(default="", pattern=r"^[\w-]{0,60}$", description="By default, the file's name.")
    quiet: Literal["warn", "enforce"] = "enforce"
    rounds: RoundCount | None = None
    """Measured rounds for every case, with no warm-up. By default the case's size decides."""
    method: MethodName = "alone"
    symbol: str | None = None
    """Which of the user's series one-asset scenarios take."""
    grids: dict[str, Grid] = Field(default={})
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
        raise BadInput(
            f"{path}: {explained(error)}. Mend it; docs/reference/plans.md lists the fields."
        ) from None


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
