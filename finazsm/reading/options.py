"""What a user can say about a data file, as flags or in a finazsm.toml beside it."""

import tomllib
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, get_args
from zoneinfo import ZoneInfo

from finazsm.errors import BadInput

OPTIONS_FILE = "finazsm.toml"
MAX_DECIMALS = 18


def _option(text: str, default: Any = None) -> Any:
    return field(default=default, metadata={"help": text})


@dataclass(frozen=True)
class ReadOptions:
    """Each field is a flag and a key of the options file. None leaves the matter to the data."""

    columns: str | None = _option(
        "The columns in order, as time,open,high,low,close,volume (- skips one), or some by name or "
        "number, as close=Last,volume=7."
    )
    date_format: str | None = _option("A pattern such as %d/%m/%Y, or s, ms, us, ns or excel for numbers.")
    timezone: str | None = _option("The zone of times that state none, such as America/New_York.")
    price_scale: int | None = _option("Divide prices by this power of ten; 1 takes them as they are.")
    decimals: int | None = _option("Round prices to this many decimals.")
    decimal_mark: str | None = _option("A point or a comma, where the numbers leave it in doubt.")
    encoding: str | None = _option("The text encoding, such as utf-16 or cp1252, if it is not UTF-8.")
    drop_invalid: bool = _option("Drop invalid rows and count them, instead of refusing the file.", False)
    symbol: str | None = _option("The symbol to take from data that holds several.")

    def __post_init__(self) -> None:
        if self.decimals is not None and not 0 <= self.decimals <= MAX_DECIMALS:
            raise BadInput(f"--decimals is {self.decimals}. Give a number from 0 to {MAX_DECIMALS}.")
        if self.price_scale not in (None, *(10**power for power in range(MAX_DECIMALS + 1))):
            raise BadInput(f"--price-scale is {self.price_scale}. Give a power of ten, such as 1 or 10000.")
        if self.decimal_mark not in (None, ".", ","):
            raise BadInput(f"--decimal-mark is {self.decimal_mark!r}. Give '.' or ','.")
        try:
            if self.encoding is not None:
                "a".encode(self.encoding)
        except (LookupError, ValueError):
            raise BadInput(f"--encoding {self.encoding!r} is unknown. Give one such as cp1252.") from None
        try:
            if self.timezone is not None:
                ZoneInfo(self.timezone)
        except (LookupError, ValueError, OSError):
            raise BadInput(
                f"--timezone {self.timezone!r} is unknown. Give a name such as America/New_York."
            ) from None


def options_for(path: Path, sources: list[Path], flags: ReadOptions) -> ReadOptions:
    """Later sources override earlier ones, a file's own table its source's top, and flags all."""
    options = ReadOptions()
    for source in sources:
        name = path.relative_to(source.parent).as_posix()
        try:
            top = tomllib.loads(source.read_text(encoding="utf-8-sig"))
            tables = top.pop("files", {})
            if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
                raise BadInput('files must hold tables, such as [files."KO.csv"].')
            options = replace(options, **_checked(top))
            for pattern, table in tables.items():
                changed = replace(options, **_checked(table))
                if name == pattern or fnmatchcase(name, pattern):
                    options = changed
        except (BadInput, ValueError, OSError) as error:
            raise BadInput(f"{source}: {error}") from None
    given = {f.name: getattr(flags, f.name) for f in fields(flags) if getattr(flags, f.name) != f.default}
    return replace(options, **given)


def _checked(table: dict[str, Any]) -> dict[str, Any]:
    kinds = {f.name: (get_args(f.type) or (f.type,))[0] for f in fields(ReadOptions)}
    values = {key.replace("-", "_"): value for key, value in table.items()}
    for key, value in values.items():
        if key not in kinds:
            raise BadInput(
                f'{key!r} is not an option. Use {", ".join(kinds)}, or a table such as [files."KO.csv"].'
            )
        if type(value) is not kinds[key]:
            wanted = {str: "text in quotes", int: "a whole number", bool: "true or false"}[kinds[key]]
            raise BadInput(f"{key} is {value!r}. Give {wanted}.")
    return values
