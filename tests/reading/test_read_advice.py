"""Following a message's advice gives the right bars, and loses no good one."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from finazsm.errors import BadInput
from finazsm.reading.options import ReadOptions
from finazsm.reading.read import read_series

AWKWARD = Path(__file__).parent / "awkward"
EXPECTED = json.loads((AWKWARD / "expected.json").read_text())
PRICES = ("open", "high", "low", "close")


def advised(message):
    """The first flag that is offered, with its value, as a user would paste it."""
    if "--drop-invalid" in message:
        return {"drop_invalid": True}
    if "--price-scale with the divisor, such as 10000" in message:
        return {"price_scale": 10000}
    found = re.search(r"--(columns|timezone|date-format|symbol) ('[^']+'|\S*[=,/]\S*[\w-])", message)
    return {found[1].replace("-", "_"): shlex.split(found[2])[0]} if found else None


def refusal(path, **options):
    with pytest.raises(BadInput) as caught:
        read_series(path, ReadOptions(**options))
    return str(caught.value)


@pytest.mark.parametrize("name", EXPECTED)
def test_an_awkward_file_reads_right_at_once_or_on_the_advice_given(tmp_path, name):
    right, path = EXPECTED[name], AWKWARD / name
    options = dict(re.findall(r"--(\w+) (\S+)", right["args"]))
    if name in ("fixed-point-under-10.csv", "fall-back-nozone.csv", "unclosed-quote.csv"):
        message = refusal(path)
        assert right["or_names"] in message
        if not (options := advised(message) or {}):
            path = tmp_path / name
            path.write_text((AWKWARD / name).read_text().replace('"', ""))
    series = read_series(path, ReadOptions(**options))
    bars = series.bars
    assert (len(bars), series.dropped) == (right["rows"], 0)
    assert bars.timestamp[[0, -1]].tolist() == [pd.Timestamp(right[end]).value for end in ("first", "last")]
    assert [getattr(bars, p)[0] / 10**bars.decimals for p in PRICES] == [float(right[p]) for p in PRICES]
    if right.get("volume"):
        assert bars.volume[0] == float(right["volume"])


TIMES = pd.date_range("2024-07-01 09:30", periods=4, freq="min")
HEADER = "time,open,high,low,close,volume"


def table(header=HEADER, row="{t},{o},{h},{l},{c},5", more=()):
    rows = [row.format(t=t, o=10 + i, h=12 + i, l=9 + i, c=11 + i, i=i) for i, t in enumerate(TIMES)]
    return "\n".join([header, *rows, *more]).strip()


def written(tmp_path, text):
    (tmp_path / "KO.csv").write_text(text)
    return tmp_path / "KO.csv"


FOLLOWED = {
    "holidays": table(more=[f"2024-07-0{day},null,null,null,null,null" for day in (4, 5, 6)]),
    "one impossible bar": table(more=["2024-07-02,10,8,9,10,5"]),
    "rows written twice": table(more=table("").splitlines()[1:]),
    "volumes in words": table(row="{t},{o},{h},{l},{c},5 lots"),
    "volumes in words, with no header": table("", "{t},{o},{h},{l},{c},5 lots"),
    "low and high first": table("", "{t},{l},{h},{o},{c},5"),
    "the close before the open": table("", "{t},{c},{o},{h},{l},5"),
    "two tables side by side": table(f"{HEADER},{HEADER}", "{t},{o},{h},{l},{c},5,2020-01-0{i},1,99,1,1,1"),
    "bid and ask": table(
        "time," + ",".join(f"{side}_{p}" for p in PRICES for side in ("bid", "ask")),
        "{t},{o},{o}.5,{h},{h}.5,{l},{l}.5,{c},{c}.5",
    ),
    "day or month": table(row="{t:%d/%m/%Y %H:%M},{o},{h},{l},{c},5"),
    "winter's mark in summer": table(row="{t:%F} 05:3{i} EST,{o},{h},{l},{c},5"),
    "fixed point": table(row="{t},{o}0000,{h}0000,{l}0000,{c}0000,5"),
}


@pytest.mark.parametrize("case", FOLLOWED)
def test_advice_that_is_followed_gives_every_good_bar(tmp_path, case):
    path = written(tmp_path, FOLLOWED[case])
    bars = read_series(path, ReadOptions(**advised(refusal(path)))).bars
    assert bars.timestamp.tolist() == TIMES.as_unit("ns").asi8.tolist()
    assert [getattr(bars, p).tolist() for p in PRICES] == [list(range(n, n + 4)) for n in (10, 12, 9, 11)]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (table(HEADER + ",bar", "{t:%F},{o},{h},{l},{c},5,{t:%R}"), "clock=bar"),
        (table(HEADER + ",ts", "{t:%F},{o},{h},{l},{c},5,{t.value}").replace("time", "date"), "time=ts"),
        (
            table(HEADER + ",name", "{t},{o},{h},{l},{c},5,KO", [f"{t},1,1,1,1,1,PG" for t in TIMES]),
            "symbol=name",
        ),
    ],
)
def test_different_bars_at_one_time_are_told_apart_and_not_dropped(tmp_path, text, columns):
    path, (role, heading) = written(tmp_path, text), columns.split("=")
    message = refusal(path)
    assert ("--drop-invalid" in message, f"{role}=HEADING" in message, repr(heading) in message) == (0, 1, 1)
    assert read_series(path, ReadOptions(columns=columns, symbol="KO")).bars.close.tolist() == [
        11,
        12,
        13,
        14,
    ]


@pytest.mark.parametrize(
    ("more", "options", "remedy"),
    [
        ([f"2024 day {day},1,1,1,1,1" for day in (200, 201)], {}, "--date-format"),
        ([f"2024-07-0{day},1,1,1,1,1,000" for day in (2, 3)], {}, "Fix these rows"),
        ([f"2024-07-0{day},1*,1,1,1,1" for day in (2, 3)], {}, "plain numbers"),
        ([f"2024-07-0{day},-2,-1,-3,-2,1" for day in (2, 3)], {}, "too many"),
        (["2025-03-09 02:30,1,1,1,1,1"], {"timezone": "America/New_York"}, "Check --timezone"),
        ([f"{t},1,1,1,1,1" for t in TIMES], {}, "one symbol to a file"),
    ],
)
def test_dropping_is_not_advised_for_rows_that_may_be_good(tmp_path, more, options, remedy):
    message = refusal(written(tmp_path, table(more=more)), **options)
    assert (remedy in message, "--drop-invalid" in message) == (True, False)


def test_unknown_headings_get_no_order_that_could_be_pasted(tmp_path):
    message = refusal(written(tmp_path, table("time,fim,alto,baixo,inicio,n", "{t},{c},{h},{l},{o},5")))
    assert message.endswith("--columns open=HEADING,high=HEADING,low=HEADING,close=HEADING.")


def test_a_wide_file_advises_a_symbol_and_refuses_another_symbols_columns():
    path = AWKWARD / "yf-wide.csv"
    assert refusal(path).endswith("2 symbols: AAA, BBB. Choose one with --symbol.")
    assert "takes prices of AAA." in refusal(
        path, symbol="BBB", columns="open=8,high=4,low=6,close=2,volume=10"
    )


def test_column_numbers_are_not_advised_for_a_symbol_that_no_row_names(tmp_path):
    path = written(tmp_path, re.sub("Ticker.*\n", "", (AWKWARD / "yf-wide.csv").read_text()))
    assert "--columns" not in refusal(path, symbol="BBB")
