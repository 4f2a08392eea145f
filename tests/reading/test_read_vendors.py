"""Real exports and real bars, where they are present."""

import json
from decimal import ROUND_HALF_EVEN, Decimal

import numpy as np
import pandas as pd
import pytest
from support import shared

from finazsm.errors import BadInput
from finazsm.reading.options import ReadOptions
from finazsm.reading.read import read_all, read_series

SETTLED_BY = {"cryptodatadownload.csv": ReadOptions(columns="volume=Volume BTC")}


def test_every_vendor_file_reads_as_labelled():
    folder = shared("formats")
    expected = json.loads((folder / "expected.json").read_text())
    assert set(expected) == {path.name for path in folder.glob("*.csv")}
    for name, label in expected.items():
        if name in SETTLED_BY:
            assert "ambiguous" in label
            with pytest.raises(BadInput, match="--columns"):
                read_series(folder / name)
        bars = read_series(folder / name, SETTLED_BY.get(name, ReadOptions())).bars
        assert len(bars) == label["rows"], name
        for row, bar in ((0, label["first"]), (-1, label["last"])):
            assert bars.timestamp[row] == pd.Timestamp(bar["timestamp"]).value, name
            for price in ("open", "high", "low", "close"):
                ticks = Decimal(bar[price]).scaleb(bars.decimals).to_integral_value(ROUND_HALF_EVEN)
                assert getattr(bars, price)[row] == ticks, name
            np.testing.assert_equal(bars.volume[row], float(bar["volume"] or "nan"), name)


def test_real_bars_read_with_their_oddities_noted():
    found = {series.symbol: series for series in read_all(shared("market"))}
    assert len(found) == 13
    assert (len(found["FILUSDT"].bars), found["FILUSDT"].bars.decimals) == (646_560, 3)
    assert (found["KO"].bars.decimals, found["KO"].rounded) == (4, 0)
    assert [s for s in found if found[s].rounded] == ["NVDA_2025_float_noise"]
    assert "2014-06-09T08:00:00+00:00, the close falls to 1/6.99" in found["AAPL_2014_split"].notes[-1]
    assert "split" not in " ".join(found["WMT"].notes)
    assert any(note.startswith("7 gap(s)") for note in found["FILUSDT"].notes)
