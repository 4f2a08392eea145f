"""Finding a strategy by what was typed: a built-in one's name or id, or a file."""

from functools import cache
from pathlib import Path

from finazsm.errors import BadInput
from finazsm.home import STRATEGIES
from finazsm.language.definition import MOST_BYTES, Definition, parse


@cache
def built_in() -> dict[str, Definition]:
    """By plain name, which is the file's stem."""
    return {
        path.stem: parse(path.read_text("utf-8"), path.stem) for path in sorted(STRATEGIES.glob("*.toml"))
    }


@cache
def ids() -> dict[str, str]:
    """Each built-in strategy's plain name, by its id. One whose file gives no id goes by its name."""
    return {definition.id or name: name for name, definition in built_in().items()}


def find(typed: str) -> tuple[str, Definition | None]:
    """The id that adapters see, and the definition. Any other name is a user's own, and has none."""
    if typed.lower().endswith(".toml"):
        return Path(typed).stem, parse(_read(Path(typed)), typed)
    for id, name in ids().items():
        if typed.lower() in (id.lower(), name):
            return id, built_in()[name]
    return typed, None


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Check the strategy's path.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > MOST_BYTES:
        raise BadInput(f"{path} is larger than {MOST_BYTES >> 10} KiB, the limit of a strategy. Shorten it.")
    return text
