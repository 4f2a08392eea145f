import numpy as np
import pandas as pd
import pytest

from finazsm.errors import BadInput
from finazsm.reading.options import ReadOptions
from finazsm.reading.read import read_all, read_series

NAN = float("nan")


def csv(folder, cells, heading="signal", name="KO.csv", first_day=1, separator=",", price="10.25"):
    rows = [["date", "open", "high", "low", "close", "volume", heading]]
    rows += [[f"2024-01-{first_day + at:02}", *[price] * 4, "5", cell] for at, cell in enumerate(cells)]
    (folder / name).write_text("".join(separator.join(row) + "\n" for row in rows))
    return folder / name


def column(path, name="signal", **options):
    return read_series(path, ReadOptions(**options), [name]).keeping([name]).columns[name]


@pytest.mark.parametrize(
    ("cells", "written", "wanted"),
    [
        (["", "-1.5", "", "NaN", "2e3"], {}, [NAN, -1.5, -1.5, -1.5, 2000]),
        (["True", "FALSE", "", "true"], {}, [1, 0, 0, 1]),
        (["1,500", "2,250"], {"separator": ";", "price": "10,25"}, [1.5, 2.25]),
        (['"1,500"', '"2,250"'], {}, [1500, 2250]),
        (["1", "2"], {"heading": " SIGNAL "}, [1, 2]),
    ],
)
def test_an_empty_cell_keeps_the_value_before_and_the_bars_are_the_same(tmp_path, cells, written, wanted):
    path = csv(tmp_path, cells, **written)
    np.testing.assert_array_equal(column(path), wanted)
    assert read_series(path, others=["signal"]).keeping([]).data_hash() == read_series(path).bars.data_hash()


def test_it_is_filled_in_time_order_and_across_files_and_may_be_named_by_number(tmp_path):
    csv(tmp_path, ["1", ""], name="KO-2024-01.csv")
    later = csv(tmp_path, ["", "3", ""], name="KO-2024-02.csv", first_day=3)
    heading, *rows = later.read_text().splitlines()
    later.write_text("\n".join([heading, *(row.removesuffix(",") for row in reversed(rows))]))
    assert column(tmp_path).tolist() == column(tmp_path, "7").tolist() == [1, 1, 1, 3, 3]


@pytest.mark.parametrize("kind", ["boolean", "Int8", "float32", "string", "category"])
def test_a_parquet_file_gives_the_same_in_any_type(tmp_path, kind):
    frame = pd.read_csv(csv(tmp_path, ["", "1", "", "0"]))
    frame.assign(signal=frame.signal.astype(kind)).to_parquet(tmp_path / "KO.parquet")
    assert column(tmp_path / "KO.parquet").tobytes() == column(tmp_path / "KO.csv").tobytes()


def test_each_symbol_has_its_own_and_those_of_no_symbol(tmp_path):
    prices = {f"{name}_{symbol}": 10.5 for name in ("open", "high", "low", "close") for symbol in "AB"}
    own = {"score_A": [1, None], "score_B": [None, 2], "vix": [20, 21]}
    pd.DataFrame({"date": ["2024-01-02", "2024-01-03"]} | prices | own).to_csv(
        tmp_path / "x.csv", index=False
    )
    a, b = (one.bars.columns for one in read_all(tmp_path / "x.csv", others=["score", "vix"]))
    np.testing.assert_array_equal([a["score"], b["score"], b["vix"]], [[1, 1], [NAN, 2], [20, 21]])


@pytest.mark.parametrize(
    ("cells", "heading", "message"),
    [
        (["1", "buy"], "signal", "KO.csv line 3: the column 'signal' holds 'buy'"),
        (["1", "inf"], "signal", "line 3: .* not a finite number"),
        (["1"], "signals", "KO.csv has no column 'signal'. Did you mean signals?"),
        (["1"], "score", "Its other columns are 'score'"),
        (["1,2"], "signal,signal", r'2 columns are headed .* column\("7"\)'),
    ],
)
def test_what_cannot_be_read_is_refused_by_place_and_never_dropped(tmp_path, cells, heading, message):
    with pytest.raises(BadInput, match=message):
        column(csv(tmp_path, cells, heading), drop_invalid=True)
