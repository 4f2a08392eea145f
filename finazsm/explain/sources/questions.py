"""Columns that were not read, but could be the symbol, the side or a fee. Each would change the profit."""

import re
import shlex
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from finazsm.errors import BadInput
from finazsm.explain.sources.columns import way_of
from finazsm.explain.sources.headings import Header, plain
from finazsm.explain.sources.options import TableOptions
from finazsm.market.bars import Floats
from finazsm.reading.cells import as_text

SAMPLE = 2_000  # rows
FEE = re.compile(
    r"fee|commis|^comm|charge|tax|brokerage|swap|funding|levy|duty|^(t\w*)?costs$|^t\w*n?costs?$"
)
NO_FEE = re.compile(r"comment|rate|pct|percent|bps|currency|coin|asset|unit|cum|after|before|net|totalcost")
SIDE = re.compile(r"short|long|buy|sell|side|^dir")
NO_SYMBOL = re.compile(
    r"reason|signal|type|tag|status|state|result|outcome|comment|note|entry|exit|order|trade|position|"
    r"account|strategy|currency|venue|exchange|liquidity|time|date|side|action|session|regime"
)
TICKER = r"(?=.*[A-Z])[A-Z0-9^@][A-Z0-9.\-/:=!]{0,14}"


def ask(
    name: str,
    header: Header,
    unread: Mapping[str, pa.ChunkedArray],
    units: Floats,
    price: Floats,
    options: TableOptions,
) -> None:
    """Raise BadInput for the first such column, unless --table-columns has settled its role."""
    units, price, roles = units[:SAMPLE], price[:SAMPLE], header.roles
    for heading, column in unread.items():
        if pa.types.is_nested(column.type) or pa.types.is_temporal(column.type) or "%" in heading:
            continue
        cells, role = as_text(column[:SAMPLE]).to_pandas(), None
        if "side" not in roles and "short" not in roles and (units >= 0).all() and _is_side(heading, cells):
            role = "side"
        elif "symbol" not in roles and _is_symbol(heading, cells, units, price):
            role = "symbol"
        elif FEE.search(plain(heading)) and not NO_FEE.search(plain(heading)):
            role = "fee" if cells.str.fullmatch(r"\W*[\d.,\s]*[1-9][\d.,\s]*\W*\w{0,5}").any() else None
        if role is None or role in options.columns:
            continue
        named = [f"{r}={h}" for r, headings in options.columns.items() for h in headings]
        read = [f"fee={own}" for r, own in roles.items() if role == "fee" and re.fullmatch(r"fee( \d+)?", r)]
        flag = "short" if role == "side" and "short" in plain(heading) and not way_of(cells.max()) else role
        yes, no = (
            shlex.quote(",".join([*named, *own]))
            for own in ([*read, f"{flag}={heading}"], read or [f"{role}=-"])
        )
        raise BadInput(
            f"{name}: the column {heading!r} is not read, but could be {'a' if read else 'the'} {role}. "
            f"If it is, pass --table-columns {yes}. If not, pass --table-columns {no}."
        )


def _is_side(heading: str, cells: pd.Series) -> bool:
    words = set(cells.str.casefold()) - {""}
    if words and words <= {"true", "false", "0", "1"}:
        return "short" in plain(heading) and bool(words & {"true", "1"})
    return (
        all(map(way_of, words))
        and any(way_of(word) < 0 for word in words)
        and (any(word[0].isalpha() for word in words) or bool(SIDE.search(plain(heading))))
    )


def _is_symbol(heading: str, cells: pd.Series, units: Floats, price: Floats) -> bool:
    """Whether its values look like tickers, each has prices of its own, or each has positions of its own."""
    if cells.nunique() < 2 or (cells == "").any() or cells.str.fullmatch(r"-?\d*[.,]\d+|-\d+").any():
        return False
    with np.errstate(all="ignore"):
        level = pd.Series(np.log(np.abs(price)))
    within, across = level.groupby(cells).diff().abs(), level.diff().abs()[cells != cells.shift()]
    repeats = within.notna().mean() >= 0.3 and across.notna().any()
    if repeats and across.median() > max(0.1, 5 * within.median()) and not NO_SYMBOL.search(plain(heading)):
        return True
    if NO_SYMBOL.search(plain(heading)) or not cells.str.contains(r"[^\W\d]").all():
        return False
    closes = pd.Series(units).groupby(cells).cumsum().abs() < 1e-9 * np.abs(units).max()
    is_id = plain(heading).endswith("id") and not repeats
    return bool(cells.str.fullmatch(TICKER).all() and not is_id) or cells[closes].nunique() > 1
