"""Numbers as people write them: either decimal mark, grouped digits, currency signs, K, M and B."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from finazsm.errors import NeedsFlag
from finazsm.market.bars import Floats
from finazsm.reading.cells import Cells, as_text

EXPONENTS = {"k": "e3", "m": "e6", "b": "e9", "万": "e4", "萬": "e4", "亿": "e8", "億": "e8"}
CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USDT?|EUR|GBP|JPY|CHF|CAD|AUD|INR|kr|zł)"
SPACE = r"[ '’\x{a0}\x{202f}\x{2009}]"
DECORATION = rf"^'|^(-?)\+?{CURRENCY}{SPACE}*|{SPACE}*{CURRENCY}$|^\+"
NO_VALUE = ("", "-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "-nan", "null", "none")


def _pattern(mark: str) -> str:
    """Digits are grouped in threes, or in twos and a last three as in India."""
    group = rf"(?:[{',' if mark == '.' else '.'}]|{SPACE})"
    whole = (
        rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
        if mark == "."
        else (rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)")
    )
    return rf"^-?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d{{1,3}})?$"


def _floats(column: pa.ChunkedArray) -> Floats:
    """A copy that the caller may write to, with NaN for null."""
    parts = [chunk.to_numpy(zero_copy_only=False) for chunk in column.cast(pa.float64(), safe=False).chunks]
    return np.concatenate([np.empty(0), *parts])


def _bare(column: pa.ChunkedArray, role: str) -> pa.ChunkedArray:
    """Without signs of currency. A suffix becomes an exponent, so that 1.1K is exactly 1100."""
    text = as_text(column)
    if not pc.any(pc.match_substring_regex(text, r"[^\d.,]")).as_py():
        return text
    text = pc.replace_substring_regex(pc.replace_substring(text, "−", "-"), DECORATION, r"\1")
    for suffix, exponent in EXPONENTS.items() if role.endswith("volume") else ():
        text = pc.replace_substring_regex(text, rf"(?i){SPACE}?{suffix}$", exponent)
    return text


def read_numbers(cells: Cells, roles: list[str], mark: str | None) -> dict[str, Floats]:
    """The values by role. NaN stands for an empty cell, infinity for one that is no number."""
    # Narrow floats and decimals go by way of their text, which is the value that they stand for.
    binary = [
        r
        for r in roles
        if cells.columns[r].type == pa.float64() or pa.types.is_integer(cells.columns[r].type)
    ]
    values = {role: _floats(cells.columns[role]) for role in binary}
    for role in roles:
        if pa.types.is_decimal(kind := cells.columns[role].type) or kind == pa.float32():
            values[role] = _floats(cells.columns[role].cast(pa.string()))
    texts = {role: _bare(cells.columns[role], role) for role in roles if role not in values}
    if not texts:
        return values
    fits = {m: {r: pc.match_substring_regex(t, _pattern(m)) for r, t in texts.items()} for m in mark or ".,"}
    mark = mark or _decimal_mark(cells, texts, fits)
    for role, text in texts.items():
        digits = pc.if_else(fits[mark][role], text, None)
        for sign in ("." if mark == "," else ",", *" '’\u00a0\u202f\u2009"):
            if pc.any(pc.match_substring(digits, sign)).as_py():
                digits = pc.replace_substring(digits, sign, "")
        values[role] = _floats(pc.replace_substring(digits, ",", ".") if mark == "," else digits)
        if digits.null_count:
            empty = pc.is_in(pc.utf8_lower(text), pa.array(NO_VALUE))
            values[role][~pc.or_(empty, fits[mark][role]).to_numpy()] = np.inf
    return values


def _decimal_mark(
    cells: Cells, texts: dict[str, pa.ChunkedArray], fits: dict[str, dict[str, pa.ChunkedArray]]
) -> str:
    """The mark that more cells need. Failing that or other columns, 1,234 is a doubt, and 1.234 can be."""
    point, comma = (sum(pc.sum(fit).as_py() or 0 for fit in fits[mark].values()) for mark in ".,")
    if point != comma:
        return "." if point > comma else ","
    if cells.mark_shown:
        return cells.mark_shown
    for role, text in texts.items():
        marked = pc.match_substring_regex(text, "[,.]" if cells.semicolons else ",")
        row = pc.index(pc.and_(marked, fits[","][role]), True).as_py()
        if row >= 0:
            raise NeedsFlag(
                f"{cells.where(row)}: the mark in {role} {cells.text(role, row)!r} could be for decimals or "
                "thousands. Pass --decimal-mark , or --decimal-mark . to say which is the decimal mark."
            )
    return "."
