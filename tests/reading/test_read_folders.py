"""Folders, symbols and the options file."""

import pytest

from finazsm.errors import BadInput
from finazsm.reading.options import ReadOptions
from finazsm.reading.read import read_all, read_assets, read_series


def bars(*days, price=1):
    return "date,open,high,low,close\n" + "".join(f"{day}{f',{price}' * 4}\n" for day in days)


JANUARY, FEBRUARY = bars("2024-01-30", "2024-01-31"), bars("2024-02-01", price=1.25)
MIXED = "ticker,date,open,high,low,close\n" + "".join(
    f"{symbol},2024-01-0{day}{f',{price}' * 4}\n"
    for day in (2, 3)
    for symbol, price in (("PG", 2.5), ("NA", 7))
)


def folder_of(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content, encoding="utf-8")
    return root


def test_a_folder_gives_every_symbol_however_it_is_laid_out(tmp_path):
    odd = "株 'a' \"b\" $(c)"
    files = {
        "BRK.B.csv": JANUARY,
        f"{odd}.tsv": JANUARY,
        "KO-2024-01.csv": JANUARY,
        "KO-2024-02.csv": FEBRUARY,
        "XOM/bars_202401.csv": JANUARY,
        "XOM/bars_202402.csv": FEBRUARY,
        "JPM/2024/2024-01.csv": JANUARY,
        "JPM/2024/2024-02.csv": FEBRUARY,
        "WMT/2024/01.csv": JANUARY,
        "WMT/2024/02.csv": FEBRUARY,
        "many.csv": MIXED,
        "SOURCES.md": "words",
        "README.txt": "words",
        ".hidden.csv": "words",
    }
    found = [(series.symbol, len(series.bars)) for series in read_all(folder_of(tmp_path, files))]
    assert found == [
        ("BRK.B", 2),
        ("JPM", 3),
        ("KO", 3),
        ("NA", 2),
        ("PG", 2),
        ("WMT", 3),
        ("XOM", 3),
        (odd, 2),
    ]


def test_monthly_files_hash_as_the_one_file_would(tmp_path):
    whole = JANUARY + FEBRUARY.partition("\n")[2]
    folder_of(tmp_path, {"KO/2024-01.csv": JANUARY, "KO/2024-02.csv": FEBRUARY, "one.csv": whole})
    series = read_series(tmp_path / "KO")
    assert (series.symbol, series.bars.data_hash()) == (
        "KO",
        read_series(tmp_path / "one.csv").bars.data_hash(),
    )
    assert series.files == (tmp_path / "KO/2024-01.csv", tmp_path / "KO/2024-02.csv")


def test_a_bar_in_two_monthly_files_is_a_duplicate(tmp_path):
    folder_of(tmp_path, {"2024-01.csv": JANUARY, "2024-02.csv": bars("2024-01-31", "2024-02-01")})
    with pytest.raises(BadInput, match=r"2024-02.csv line 2: duplicate time .* as in 2024-01.csv"):
        read_series(tmp_path)
    series = read_series(tmp_path, ReadOptions(drop_invalid=True))
    assert (len(series.bars), series.dropped) == (3, 1)
    assert str(tmp_path) not in " ".join(series.notes)


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"a/KO.csv": JANUARY, "b/KO.csv": FEBRUARY}, "would both be the symbol KO"),
        ({"2024-01.csv": JANUARY, "2024-02.csv": JANUARY}, "overlap"),
        ({"many.csv": MIXED.replace("PG", '"P\nG"', 1)}, "line 2: the symbol .* control character"),
        ({"notes.md": ""}, "no data files"),
        ({"many.csv": MIXED + ",2024-01-04,1,1,1,1"}, "line 6: the symbol is missing"),
        (
            {"KO.csv": JANUARY, "finazsm.toml": "time_zone = 'UTC'"},
            "finazsm.toml: 'time_zone' is not an option",
        ),
        ({"KO.csv": JANUARY, "finazsm.toml": "decimals = '2'"}, "finazsm.toml: decimals .* whole number"),
        ({"KO.csv": JANUARY, "finazsm.toml": "decimals ="}, "finazsm.toml: Invalid value"),
    ],
)
def test_a_folder_that_makes_no_sense_is_refused(tmp_path, files, said):
    with pytest.raises(BadInput, match=said):
        read_all(folder_of(tmp_path, files))


def test_one_of_several_symbols_must_be_chosen(tmp_path):
    path = folder_of(tmp_path, {"many.csv": MIXED + "NA,2024-01-04,1,1,2,1\n"}) / "many.csv"
    bars = read_series(path, ReadOptions(symbol="PG")).bars
    assert (bars.close.tolist(), bars.decimals) == ([25, 25], 1)
    path.write_text(MIXED)
    for symbol in (None, "KO"):
        with pytest.raises(BadInput, match="NA, PG"):
            read_series(path, ReadOptions(symbol=symbol))


def test_an_accent_is_the_same_symbol_however_it_is_encoded(tmp_path):
    folder_of(tmp_path, {"a.csv": MIXED.replace("PG", "\u00e9", 1).replace("PG", "e\u0301")})
    assert [(series.symbol, len(series.bars)) for series in read_all(tmp_path)] == [("NA", 2), ("\u00e9", 2)]


def test_flags_override_a_files_table_which_overrides_the_top(tmp_path):
    toml = 'decimals = 1\ndate-format = "%d/%m/%Y"\n[files."P*.csv"]\ndecimals = 3\n'
    folder_of(tmp_path, {"KO.csv": bars("01/02/2024"), "PG.csv": bars("01/02/2024"), "finazsm.toml": toml})
    assert [series.bars.decimals for series in read_all(tmp_path)] == [1, 3]
    series = read_series(tmp_path / "PG.csv", ReadOptions(decimals=0))
    assert (series.bars.decimals, series.bars.timestamp[0]) == (0, 1_706_745_600 * 10**9)
    assert series.files == (tmp_path / "PG.csv", tmp_path / "finazsm.toml")


@pytest.mark.parametrize(
    ("dear", "asked", "decimals", "closes", "rounded"),
    [
        (7, None, 4, [70000, 12345], [0, 0]),
        (700000.5, None, 3, [700000500, 1234], [0, 4]),
        (7, 1, 1, [70, 12], [0, 4]),
    ],
)
def test_the_assets_of_a_portfolio_share_one_tick_size(tmp_path, dear, asked, decimals, closes, rounded):
    folder_of(tmp_path, {"B.csv": bars("2024-01-02", price=1.2345), "A.csv": bars("2024-01-02", price=dear)})
    assets = read_assets(tmp_path, ReadOptions(decimals=asked))
    assert [(one.symbol, one.bars.decimals) for one in assets] == [("A", decimals), ("B", decimals)]
    assert ([one.bars.close[0] for one in assets], [one.rounded for one in assets]) == (closes, rounded)
    assert ("Rounded 4" in " ".join(assets[1].notes)) == bool(rounded[1])
