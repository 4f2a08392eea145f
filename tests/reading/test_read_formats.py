"""Workbooks, JSON, Arrow, wide tables, partitioned datasets, Nautilus's catalog, and tables of any kind."""

import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

from finazsm.errors import BadInput
from finazsm.market.bars import Bars
from finazsm.reading.options import ReadOptions
from finazsm.reading.read import read_all, read_assets, read_series
from finazsm.reading.table import NoTable, read_table

TIMES = pd.to_datetime(["2024-01-12 09:30", "2024-01-15 14:05", "2025-01-16 00:00"])
PRICES = np.array([(1200.5, 1210.25, 1190, 1205), (1205, 1220, 1201.75, 1219.5), (1219.5, 1230, 1210, 1211)])
FRAME = pd.DataFrame(PRICES, TIMES.rename("Date"), ["Open", "High", "Low", "Close"]).assign(Volume=1000.5)
BARS = Bars(TIMES.as_unit("ns").asi8, *np.rint(PRICES.T * 100), FRAME.Volume.to_numpy(), 2)
ROWS = [["Date", *FRAME], *map(list, FRAME.itertuples())]


def hashes(path):
    return {series.symbol: series.bars.data_hash() for series in read_all(path)}


def same(*symbols):
    return dict.fromkeys(symbols, BARS.data_hash())


def workbook(path, **sheets):
    """The least that Excel's format needs. A time is a count of days, in the built-in date style 22."""

    def cell(value):
        if isinstance(value, pd.Timestamp):
            return f'<c s="1"><v>{value.value / 864e11 + 25569}</v></c>'
        return (
            f'<c t="inlineStr"><is><t>{value}</t></is></c>'
            if isinstance(value, str)
            else f"<c><v>{value}</v></c>"
        )

    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    with zipfile.ZipFile(path, "w") as book:
        main = f'<Relationship Id="b" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{main}</Relationships>")
        listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kind}"><sheets>{listed}</sheets></workbook>')
        links = "".join(
            f'<Relationship Id="{n}" Type="{kind}/worksheet" Target="worksheets/{n}.xml"/>' for n in sheets
        )
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        styles = '<cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs>'
        book.writestr("xl/styles.xml", f"<styleSheet>{styles}</styleSheet>")
        for name, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            book.writestr(
                f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>"
            )
    return path


def test_a_workbook_gives_its_one_table_or_a_symbol_for_each_sheet(tmp_path):
    path = workbook(
        tmp_path / "KO.xlsx", About=[["Source", "a vendor"]], Empty=[], Data=[["Prices"], [], *ROWS]
    )
    assert hashes(path) == same("KO")
    assert hashes(workbook(path, PG=ROWS, XOM=ROWS)) == same("PG", "XOM")
    with pytest.raises(BadInput, match=r"KO.xlsx row 7: high 1 is below low 2"):
        read_series(workbook(path, Data=[[], ["Prices"], *ROWS, ["2025-02-01", 1, 1, 2, 1, 1]]))


ARRAYS = [[time.value // 10**6, *rest] for time, *rest in ROWS[1:]]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(ARRAYS, indent=1),
        json.dumps([list(map(str, row)) for row in ARRAYS]),
        json.dumps({"status": "OK", "results": [dict(zip("tohlcv", row, strict=True)) for row in ARRAYS]}),
        FRAME.iloc[:, ::-1].reset_index().to_json(orient="split", date_format="iso"),
    ],
)
def test_json_gives_the_same_hash(tmp_path, content):
    with pa.output_stream(tmp_path / "KO.json.gz") as stream:
        stream.write(content.encode())
    assert hashes(tmp_path) == same("KO")


def test_settings_workings_and_copies_in_a_folder_are_passed_over(tmp_path):
    FRAME.to_csv(tmp_path / "KO.csv")
    workbook(tmp_path / "KO.xlsx", Data=ROWS[:2])
    workbook(tmp_path / "PG.xlsx", Data=ROWS)
    (tmp_path / "settings.json").write_text('{"fee": 1}')
    assert hashes(tmp_path) == same("KO", "PG")
    (tmp_path / "XOM.json").write_text(json.dumps(ARRAYS)[:-5])
    assert "Passed over: XOM.json cannot be read" in read_all(tmp_path)[0].notes[0]


@pytest.mark.filterwarnings("ignore:.*[Ff]eather")
def test_the_first_feather_format_and_arrow_streams_give_the_same_hash(tmp_path):
    table = pa.Table.from_pandas(FRAME.reset_index())
    pyarrow.feather.write_feather(table, tmp_path / "old.feather", version=1)
    with pa.ipc.new_stream(tmp_path / "stream.arrows", table.schema) as stream:
        stream.write(table)
    assert hashes(tmp_path) == same("old", "stream")


WIDE = pd.concat(
    {"LOW": FRAME, "C": FRAME[1:] * 2, "O": FRAME, "7203.T": FRAME}, axis=1, names=["Ticker", "Price"]
)
BY_PRICE = WIDE.swaplevel(axis=1).sort_index(axis=1)


@pytest.mark.parametrize(
    ("frame", "suffix"),
    [
        (BY_PRICE, "csv"),
        (WIDE, "csv"),
        (BY_PRICE.rename_axis(columns=[None, None]), "csv"),
        (BY_PRICE, "parquet"),
        (BY_PRICE.set_axis(BY_PRICE.columns.map("_".join), axis=1), "csv"),
        (WIDE.set_axis(WIDE.columns.map(".".join), axis=1), "csv"),
    ],
)
def test_a_wide_table_is_a_portfolio_and_a_symbol_may_start_late(tmp_path, frame, suffix):
    getattr(frame, f"to_{suffix}")(path := tmp_path / f"all.{suffix}")
    assets = {series.symbol: series for series in read_assets(path)}
    late = assets.pop("C")
    assert (late.bars.close.tolist(), late.bars.decimals, late.dropped) == ([243900, 242200], 2, 0)
    assert {symbol: series.bars.data_hash() for symbol, series in assets.items()} == same(
        "7203.T", "LOW", "O"
    )


@pytest.mark.parametrize("keys", [["symbol"], ["symbol", "year"], ["year", "symbol"], ["stock"], ["year"]])
def test_a_partitioned_dataset_is_named_by_its_folders(tmp_path, keys):
    long = pd.concat({"KO": FRAME, "BTC/USD": FRAME}, names=["stock" if "stock" in keys else "symbol"])
    long.reset_index().assign(year=[*TIMES.year] * 2).to_parquet(tmp_path, partition_cols=keys)
    assert hashes(tmp_path) == same("BTC/USD", "KO")


@pytest.mark.engine
def test_a_catalog_reads_as_nautilus_wrote_it(tmp_path):
    from nautilus_trader.model import Bar, BarType, Price, Quantity
    from nautilus_trader.persistence.catalog import ParquetDataCatalog
    from nautilus_trader.test_kit.providers import TestInstrumentProvider

    catalog = ParquetDataCatalog(tmp_path)
    catalog.write_data([TestInstrumentProvider.equity("KO")])
    kinds = [f"{name}-LAST-EXTERNAL" for name in ("KO.XNAS-1-MINUTE", "PG.XNAS-1-MINUTE", "PG.XNAS-1-DAY")]
    for kind in kinds:
        for time, *prices, volume in ROWS[1:]:  # a file for each
            values = [*(Price(price, 2) for price in prices), Quantity(volume, 1)]
            catalog.write_data([Bar(BarType.from_str(kind), *values, time.value, time.value + 1)])
    assert hashes(tmp_path) == same("KO.XNAS", *kinds[1:])


@pytest.mark.parametrize(("size", "decimals"), [(8, 9), (16, 16)])
def test_both_precisions_of_a_catalog_give_the_same_hash(tmp_path, size, decimals):
    def raw(values):
        whole = (round(value * 100) * 10 ** (decimals - 2) for value in values)
        return pa.array([number.to_bytes(size, "little") for number in whole], pa.binary(size))

    columns = {name.lower(): raw(FRAME[name]) for name in FRAME} | {"ts_event": BARS.timestamp.view("u8")}
    metadata = {"bar_type": "KO.X-1-DAY-LAST-EXTERNAL", "price_precision": "2", "size_precision": "1"}
    pyarrow.parquet.write_table(pa.table(columns, metadata=metadata), tmp_path / "KO.parquet")
    assert hashes(tmp_path) == same("KO")
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "KO.parquet")
    with pytest.raises(BadInput, match=r"fixed_size_binary.* not supported"):
        hashes(tmp_path)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (",side,qty\n0,buy,1\n1,sell,-2\n", "line 3"),
        ("Trades\n;side;qty\n0;buy;1\n;;\n;side;qty\n1;sell;-2\nMade by a tool;;\n", "line 6"),
    ],
)
def test_any_table_is_read_by_its_headings(tmp_path, text, line):
    def read(content, heading="side"):
        (tmp_path / "trades.csv").write_text(content)
        return read_table(tmp_path / "trades.csv", ReadOptions(), lambda row: heading in row)

    cells = read(text)
    found = {heading: column.to_pylist() for heading, column in cells.columns.items()}
    assert found == {"(column 1)": ["0", "1"], "side": ["buy", "sell"], "qty": ["1", "-2"]}
    assert (cells.place(1), cells.faults, len(read("side,qty\n").columns["qty"])) == (line, {}, 0)
    with pytest.raises(NoTable, match="no header"):
        read(text, "price")


def test_a_heading_that_is_merged_over_its_columns_names_each(tmp_path):
    merged = ["Price", *(cell for name in FRAME for cell in (name, ""))]
    rows = [[time, *np.repeat(values, 2)] for time, *values in ROWS[1:]]
    path = workbook(tmp_path / "all.xlsx", Data=[merged, ["Ticker", *["KO", "PG"] * 5], ["Date"], *rows])
    assert hashes(path) == same("KO", "PG")
