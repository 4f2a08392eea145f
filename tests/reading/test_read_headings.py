"""Volumes under other names, rows keyed by time, and the limit on symbols."""

import json
import re
import shlex

import pandas as pd
import pytest

from finazsm.errors import BadInput
from finazsm.reading import cells
from finazsm.reading.options import ReadOptions
from finazsm.reading.read import read_all, read_series

ROW = {"1. open": "10.5", "2. high": "12", "3. low": "9", "4. close": "11"}


def written(tmp_path, heading, cell):
    (path := tmp_path / "KO.csv").write_text(
        f"date,open,high,low,close,{heading}\n2024-01-02,10.5,12,9,11,{cell}"
    )
    return path


@pytest.mark.parametrize("parquet", [False, True])
@pytest.mark.parametrize("heading", ["Stück", "Lots dealt", "QuoteVolume"])
def test_a_column_that_could_be_the_volume_is_named_with_advice_that_works(tmp_path, heading, parquet):
    path = written(tmp_path, heading, 700)
    if parquet:
        pd.read_csv(path).to_parquet(path := path.with_suffix(".parquet"))
    (note,) = read_series(path).notes
    advised = shlex.split(re.search(r"--columns (.*)\. If not", note)[1])[0]
    assert read_series(path, ReadOptions(columns=advised)).bars.volume[0] == 700
    assert not read_series(path, ReadOptions(columns="volume=-")).notes


@pytest.mark.parametrize(("heading", "cell"), [("Adj Close", 11), ("Change %", "1%"), ("Currency", "USD")])
def test_a_column_that_cannot_be_the_volume_gets_no_note(tmp_path, heading, cell):
    assert not read_series(written(tmp_path, heading, cell)).notes


def test_a_price_in_a_joined_heading_is_never_the_adjusted_or_the_previous(tmp_path):
    (path := tmp_path / "KO.csv").write_text(
        "Begin,End,OpenBid,HIGHFIXED,lowpx,AdjClose,PreClose,ClosePx\n2024-01-02,2024-01-03,10.5,12,9,10,9.5,11"
    )
    bars = read_series(path).bars
    assert (bars.timestamp[0], bars.close[0]) == (pd.Timestamp("2024-01-02").value, 110)


def test_rows_keyed_by_time_take_the_stated_zone_and_lose_no_duplicate(tmp_path):
    rows = {"2024-01-02 09:30:00": ROW, "2024-01-02 09:31:00": ROW}
    (path := tmp_path / "KO.json").write_text(
        json.dumps({"Meta": {"6. Time Zone": "US/Eastern"}, "5m": rows})
    )
    assert read_series(path).bars.timestamp[0] == pd.Timestamp("2024-01-02 14:30").value
    path.write_text(json.dumps(rows))
    assert read_series(path).bars.timestamp[0] == pd.Timestamp("2024-01-02 09:30").value
    path.write_text(json.dumps(rows).replace("09:31", "09:30"))
    with pytest.raises(BadInput, match="duplicate time 2024-01-02 09:30"):
        read_series(path)


def test_too_many_symbols_are_refused_before_their_rows_are_checked(tmp_path):
    rows = "".join(f"S{number},no date,1,1,1,1\n" for number in range(cells.MAX_SYMBOLS + 1))
    (tmp_path / "all.csv").write_text("symbol,date,open,high,low,close\n" + rows)
    with pytest.raises(BadInput, match="more than 50,000 symbols"):
        read_all(tmp_path)


def test_the_limit_holds_for_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "MAX_SYMBOLS", 2)
    for name in "ABC":
        (tmp_path / f"{name}.csv").touch()
    with pytest.raises(BadInput, match="more than 2 symbols"):
        read_all(tmp_path)
