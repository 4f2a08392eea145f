"""A refusal names the place, the cause and the remedy."""

import gzip
import re

import pandas as pd
import pytest

from finazsm.errors import BadInput
from finazsm.reading import cells, sources
from finazsm.reading.options import ReadOptions
from finazsm.reading.read import read_series

HEADER = "date,open,high,low,close,volume\n"
BEFORE = f"A title\n{HEADER}2024-01-02,41,42,40,41.5,10\n\n"  # the next row is on line 5
AFTER = "\n2024-01-04,41,42,40,41.5,10\n"
BAD_ROWS = {
    "2024-01-03,41.3,41.20,41.35,41.3,10": "high 41.2 is below low 41.35",
    "2024-01-03,41,42,40,43,10": "high 42 is below close 43",
    "2024-01-03,39,42,40,41,10": "open 39 is below low 40",
    "2024-01-03,41,42,40,,10": "close is missing",
    "2024-01-03,null,null,null,null,null": "open is missing",
    "2024-01-03,41,inf,40,41,10": "high 'inf' is not a finite number",
    "2024-01-03,#DIV/0!,42,40,41,10": "open '#DIV/0!' is not a finite number",
    '2024-01-03,"4,1",42,40,41.5,10': "open '4,1' is not a finite number",
    "2024-01-03,41,42,0,41,10": "low is zero, and prices must be above zero",
    "2024-01-03,41,42,-37.63,41,10": "low is negative (-37.63)",
    "2024-01-03,41,42,40,41,-5": "volume '-5' is not",
    "2024-01-03,41,42,40,41,lots": "volume 'lots' is not",
    "2024-01-02,41,42,40,41,10": "duplicate time 2024-01-02T00:00:00+00:00, as on line 3",
    "2024-02-30,41,42,40,41,10": "'2024-02-30' is no date",
    "9999-01-03,41,42,40,41,10": "'9999-01-03' is no date",
    ",41,42,40,41,10": "the time is missing",
    "2024-01-03,41,42,40,41,1,000": "the row has 7 cell(s)",
    "2024-01-03,41,42": "the row has 3 cell(s)",
}


def read(tmp_path, content, name="KO.csv", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_series(tmp_path / name, ReadOptions(**options))


def refused(*parts):
    return pytest.raises(BadInput, match=".*".join(map(re.escape, parts)))


@pytest.mark.parametrize("row", BAD_ROWS)
def test_an_invalid_row_is_named_by_its_line_or_dropped_on_request(tmp_path, row):
    with refused(f"KO.csv line 5: {BAD_ROWS[row]}", "--drop-invalid"):
        read(tmp_path, BEFORE + row + AFTER)
    series = read(tmp_path, BEFORE + row + AFTER, drop_invalid=True)
    assert (series.dropped, series.bars.data_hash()) == (1, read(tmp_path, BEFORE + AFTER).bars.data_hash())
    assert "KO.csv line 5" in " ".join(series.notes)


def test_lines_are_counted_through_quoted_line_breaks_and_far_past_the_sample(tmp_path):
    rows = [f"{time},1,1,1,1,x" for time in pd.date_range("2024-01-01", periods=500, freq="min")]
    rows[300] = rows[300].replace("x", '"two\nlines"')
    rows[400] = rows[400].replace("1,x", "2,x")
    with refused("line 403: high 1 is below close 2"):
        read(tmp_path, "time,open,high,low,close,remark\n" + "\n".join(rows))


def test_a_binary_file_names_the_row(tmp_path):
    frame = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=3), "close": [1, None, 1]})
    frame.assign(open=1, high=1, low=1).to_parquet(tmp_path / "KO.parquet")
    with refused("KO.parquet row 2: close is missing"):
        read_series(tmp_path / "KO.parquet")


def bars_at(*times):
    return HEADER + "".join(f"{time},1,1,1,1,1\n" for time in times)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (bars_at("01/02/2024", "01/03/2024"), ["line 2", "day or the month", "'%d/%m/%Y'", "'%m/%d/%Y'"]),
        (bars_at("24-01-15", "24-01-16"), ["day or the year", "--date-format"]),
        (bars_at("45293", "45294"), ["no clear unit", "excel"]),
        (bars_at("1.70415E+12", "1.70424E+12"), ["lost digits"]),
        (bars_at("2024-01-02 09:30 CST"), ["'CST'", "--timezone"]),
        (bars_at("2024-01-02 09:30+01:00", "2024-01-02 09:31"), ["line 3", "no zone", "--timezone"]),
        (bars_at(*(f"2024-01-0{day}" for day in (2, 4, 3, 5))), ["line 4", "out of order", "Sort"]),
        (HEADER + '2024-01-02,"1,234","1,234","1,234","1,234",5', ["line 2", "'1,234'", "--decimal-mark"]),
        (HEADER.replace(",", ";") + "2024-01-02;1.234;1.234;1.234;1.234;5", ["'1.234'", "--decimal-mark"]),
        (HEADER + "2024-01-02,1852000,1853000,1851000,1852500,5", ["fixed-point", "--price-scale"]),
        ("2024-01-02,41,41.5,42,40,10\n", ["line 1", "no header", "--columns"]),
        ("2024-01-02,,,,,\n2024-01-03,1,1,1,1,1\n2024-01-04,1,,1,1,1\n", ["line 1: open is missing"]),
        ("date,open,high,low,close,Volume A,Volume B\n2024-01-02,1,1,1,1,1,1", ["'Volume B'", "volume=6"]),
        ("date,open,high,low,adj close\n2024-01-02,1,1,1,1", ["no column for close", "--columns"]),
        ("date,close\n2024-01-02,1", ["no column for open, high, low"]),
        (
            "date,open,high,low,close,volume,n\n2024-01-02,1,1,1,1,5,2\n2024-01-03,1,1,1,1,2",
            ["line 3", "6 cell"],
        ),
        (HEADER + "2024-01-02,99000,101000,98000,99500,5", ["fixed-point", "--price-scale"]),
        ("dia,fim,alto,baixo,5d,inicio\n2024-01-02,1,1,1,1,1", ["no column for", "'5d'"]),
        ("dia,fim,alto,baixo,inicio,5,10,20,60\n2024-01-02" + ",1" * 8, ["no column for", "'60'"]),
        (bars_at("2024-01-02").replace("date", "date (IST)"), ["'IST'", "--timezone"]),
        ("", ["no bars"]),
        (HEADER, ["no bars below its header"]),
        (bars_at("2024-01-02").encode("utf-16"), ["not UTF-8", "--encoding"]),
        (bars_at("2024-01-02").encode("utf-16-le"), ["not UTF-8", "--encoding"]),
    ],
)
def test_a_doubt_is_named_with_what_settles_it(tmp_path, content, said):
    with refused("KO.csv", *said):
        read(tmp_path, content)


@pytest.mark.parametrize(("mark", "close", "decimals"), [(",", 1234, 3), (".", 1234, 0)])
def test_the_decimal_mark_settles_a_doubtful_comma(tmp_path, mark, close, decimals):
    bars = read(tmp_path, HEADER + "2024-01-02" + ',"1,234"' * 5, decimal_mark=mark).bars
    assert (bars.close[0], bars.decimals) == (close, decimals)


def test_a_time_that_the_clock_change_skips_is_invalid(tmp_path):
    with refused("line 3: a clock change in America/New_York"):
        read(tmp_path, bars_at("2024-03-10 01:30", "2024-03-10 02:30"), timezone="America/New_York")


@pytest.mark.parametrize(
    "options",
    [
        {"timezone": "Mars/Olympus"},
        {"encoding": "klingon"},
        {"price_scale": 3},
        {"decimals": -1},
        {"decimal_mark": ";"},
        {"date_format": "dd/mm/yyyy"},
        {"date_format": "%Q"},
        {"columns": "time,open,open"},
        {"columns": "close=Fin"},
        {"columns": "close=9"},
        {"columns": "time,opne"},
    ],
)
def test_a_wrong_option_is_named(tmp_path, options):
    with refused("--" + next(iter(options)).replace("_", "-")):
        read(tmp_path, bars_at("2024-01-02"), **options)


@pytest.mark.parametrize("suffix", ["parquet", "feather", "csv.gz", "csv.xz", "zip", "xlsx"])
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, suffix):
    with refused(f"KO.{suffix}"):
        read(tmp_path, bars_at("2024-01-02"), f"KO.{suffix}")


def test_a_file_beyond_the_limits_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(sources.MAX_BYTES + 1)
    with refused("more than 32 GiB"):
        read_series(tmp_path / "huge.csv")
    monkeypatch.setattr(cells, "MAX_BARS", 5)
    (tmp_path / "KO.csv").write_text("no table\n" * 300)
    (tmp_path / "KO.csv.gz").write_bytes(gzip.compress(b"no table\n" * 300))
    pd.DataFrame({"no table": range(6)}).to_parquet(tmp_path / "KO.parquet")
    for name in ("KO.csv", "KO.csv.gz", "KO.parquet"):
        with refused(name, "more than 5 rows"):
            read_series(tmp_path / name)


@pytest.mark.parametrize("name", ["KO.h5", "KO.pkl", "KO.dbn.zst", "KO.tar.gz", "KO.parquet.gz", "KO.json"])
def test_what_is_not_supported_says_so(tmp_path, name):
    with refused(name, "not supported"):
        read(tmp_path, '{"chart": {}}', name)


@pytest.mark.parametrize("strays", [{300: '"5 inch'}, {3: '"5 inch'}, {5990: '"5 inch', 5995: '6 inch"'}])
@pytest.mark.parametrize("remark", ["x", '"x, y"'])
def test_no_line_is_lost_in_an_unclosed_quote(tmp_path, strays, remark):
    rows = [f"{1_700_000_000 + row},1,1,1,1,1,{strays.get(row, remark)}\n" for row in range(6000)]
    content = HEADER.replace("\n", ",remark\n") + "".join(rows)
    if remark == "x" and min(strays) > sources.HEAD_LINES:  # nothing else is quoted, so it is only a mark
        assert len(read(tmp_path, content).bars) == 6000
    else:
        with refused(f"line {min(strays) + 2}: a quotation mark is not closed"):
            read(tmp_path, content, drop_invalid=True)
