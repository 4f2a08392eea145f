"""The columns that a strategy names with `column("name")`: their headings and their cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from finazsm.errors import BadInput, suggestion
from finazsm.market.bars import Floats, Ints
from finazsm.reading.cells import Cells, as_text, is_text
from finazsm.reading.columns import listed
from finazsm.reading.numbers import read_numbers

TRUTHS = {"true": "1", "false": "0"}


def find(names: Iterable[str], headings: Mapping[int, str], file: str) -> dict[str, int]:
    """The index of each that is there: by its heading as written, or in any letter case, or by its number."""
    found = {}
    for name in names:
        exact = [index for index, heading in headings.items() if heading.strip() == name]
        alike = exact or [i for i, text in headings.items() if text.strip().casefold() == name.casefold()]
        if len(alike) > 1:
            raise BadInput(
                f"{file}: {len(alike)} columns are headed {name!r}. Rename one, or give a column's number, "
                f'as in column("{alike[0] + 1}").'
            )
        if alike := alike or [index for index in headings if str(index + 1) == name]:
            found[name] = alike[0]
    return found


def not_there(name: str, file: str, spare: Sequence[str]) -> str:
    """`spare` are the headings of the file's columns that are no time, price or volume."""
    others = f"Its other columns are {listed(spare)}." if spare else "Add one with that heading."
    return f"{file} has no column {name!r}. {suggestion(name, spare) or others}"


def _as_numbers(column: pa.ChunkedArray, name: str, file: str) -> pa.ChunkedArray:
    """With 1 for true and 0 for false."""
    kind = column.type
    if is_text(column):
        text = pc.utf8_lower(as_text(column))
        for word, digit in TRUTHS.items():
            column = pc.if_else(pc.equal(text, word), digit, column.cast(pa.string()))
        return column
    if pa.types.is_boolean(kind) or pa.types.is_null(kind) or kind == pa.float16():
        return column.cast(pa.float64())
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return column
    raise BadInput(f"{file}: the column {name!r} is of type {kind}. Store it as numbers, or true and false.")


def read(cells: Cells, mark: str | None) -> dict[str, Floats]:
    """NaN stands for an empty cell, and infinity for one that is no number."""
    columns = {repr(name): _as_numbers(column, name, cells.name) for name, column in cells.others.items()}
    own = replace(cells, columns=columns, mark_shown=cells.mark_of_all)
    return {name: read_numbers(own, [repr(name)], mark)[repr(name)] for name in cells.others}


def of_rows(values: Mapping[str, Floats], index: Ints, cells: Cells) -> dict[str, Floats]:
    """The values in those rows. A bad cell is never dropped, so that naming a column changes no bar."""
    kept = {name: column[index] + 0.0 for name, column in values.items()}  # the hash needs one zero
    for name, column in kept.items():
        if (bad := np.isinf(column)).any():
            row = int(index[bad].min())
            text = replace(cells, columns=cells.others).text(name, row)
            raise BadInput(
                f"{cells.where(row)}: the column {name!r} holds {text!r}, which is not a finite number. "
                "Write a number, true or false, or leave the cell empty to keep the value before."
            )
        column[np.isnan(column)] = np.nan  # and one NaN
    return kept
