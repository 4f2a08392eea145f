"""The same bars, however they are written, read the same."""

import bz2
import gzip
import io
import lzma
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

from finazsm.market.bars import Bars
from finazsm.reading.options import ReadOptions
from finazsm.reading.read import read_series

TIMES = pd.to_datetime(["2024-01-12 09:30", "2024-01-15 14:05", "2024-01-16 00:00"])
PRICES = [(1200.5, 1210.25, 1190, 1205), (1205, 1220, 1201.75, 1219.5), (1219.5, 1230, 1210, 1211)]
VOLUMES = [1100, 2_010_000, 8_030_000_000]
BARS = Bars(TIMES.as_unit("ns").asi8, *np.rint(np.array(PRICES).T * 100), VOLUMES, 2)
HEADER = "time,open,high,low,close,volume"
FRAME = pd.DataFrame(PRICES, columns=["Open", "High", "Low", "Close"]).assign(Volume=VOLUMES, Date=TIMES)


def table(header=HEADER, time="%Y-%m-%d %H:%M:%S", number=str, separator=","):
    stamp = time if callable(time) else lambda t: t.strftime(time)
    rows = [[stamp(t), *map(number, (*p, v))] for t, p, v in zip(TIMES, PRICES, VOLUMES, strict=True)]
    lines = [header.replace(",", separator)] * bool(header) + [separator.join(row) for row in rows]
    return "\n".join(lines) + "\n"


def european(group):
    return lambda n: f"{n:,}".translate({ord(","): group, ord("."): ","})


def read(tmp_path, text, name="KO.csv", **options):
    (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return read_series(tmp_path / name, ReadOptions(**options))


FORMS = {
    "plain": table(),
    "windows": "\ufeff" + table().replace("\n", "\r\n"),
    "old mac": table().replace("\n", "\r"),
    "empty rows": "\n" + table().replace("\n", "\n\n,,,,,\n  \n"),
    "title and footer": "Prices, daily\n\n" + table() + "Downloaded from a vendor on 2024-02-01\n",
    "comment and repeated header": table().replace("\n2024-01-16", f"\n# more\n{HEADER}\n2024-01-16"),
    "units": table(HEADER + "\n,USD,USD,USD,USD,shares"),
    "two levels": table("Price,Open,High,Low,Close,Volume\nTicker" + ",7203.T" * 5 + "\nDate,,,,,"),
    "aliases": table("<DATE>,1. open,HIGH (USD),Low,Close/Last,Vol."),
    "chinese": table("日期,开盘价(元),最高价,最低价,收盘价,成交量"),
    "japanese": table("日付,始値,高値,安値,終値,出来高"),
    "korean": table("날짜,시가,고가,저가,종가,거래량"),
    "german": table("Datum,Uhrzeit,Eröffn.,Hoch,Tief,Zuletzt,Volumen", "%d.%m.%Y,%H:%M"),
    "french": table("Date,Ouv.,Plus Haut,Plus Bas,Dernier,Vol."),
    "portuguese": table("Data,Abertura,Máxima,Mínima,Último,Vol."),
    "russian": table("Дата,Откр.,Макс.,Мин.,Цена,Объем"),
    "turkish": table("TARİH,AÇILIŞ,Yüksek,Düşük,Kapanış,Hacim"),
    "a unit beside the time": table(HEADER.replace("time", "open_time_ms"), lambda t: str(t.value // 10**6)),
    "a date, then the whole time": table("date," + HEADER, "%Y-%m-%d,%Y-%m-%d %H:%M"),
    **{
        f"heading {heading}": table(
            HEADER.replace("time", heading), lambda t, h=hours: str(t + pd.Timedelta(hours=h))
        )
        for heading, hours in {
            "Time (UTC+2)": 2,
            "datetime_et": -5,
            "Date [Asia/Tokyo]": 9,
            "Date/Time": 0,
        }.items()
    },
    "a zone in the clock's heading": table(
        "Date,Time CET,o,h,l,c,v", lambda t: f"{t + pd.Timedelta(hours=1):%F,%R}"
    ),
    "a zone's mark": table(time=lambda t: f"{t - pd.Timedelta(hours=8)} PST"),
    "prefixes": table(",KO.Open,KO.High,KO.Low,KO.Close,KO.Volume"),
    "no header": table(""),
    "no header, two time columns": table("", "%Y.%m.%d,%H:%M"),
    "tabs": table(separator="\t"),
    "spaces after commas": table(separator=", "),
    "spaces only": table(time="%Y-%m-%dT%H:%M", separator=" "),
    "trailing separators": HEADER + "\n" + table("").replace("\n", ",\n"),
    "decimal comma": table(number=european(""), separator=";"),
    "thousands points": table(number=european("."), separator=";"),
    "thousands spaces": table(number=european("\u00a0"), separator=";"),
    "dollars": table(number=lambda n: f'"${n:,}"'),
    "euros": table(number=lambda n: european(".")(n) + " €", separator=";"),
    "suffixes": table().replace("1100", "1.1K").replace("2010000", "2.01M").replace("8030000000", "8.03b"),
    "newest first": "\n".join([HEADER, *table("").splitlines()[::-1]]),
    "day first": table(time="%d.%m.%Y %H:%M"),
    "month first": table(time="%m/%d/%Y %I:%M %p"),
    "month names": table(time='"%A, %B %d, %Y %H:%M"'),
    "short year": table(time="%d-%b-%y %H:%M"),
    "compact": table(time="%Y%m%d %H%M%S"),
    "digits only": table(time="%Y%m%d%H%M"),
    "clock as a number": table("date," + HEADER, lambda t: f"{t:%Y%m%d},{t.hour * 10000 + t.minute * 100}"),
    "date with midnight": table("date," + HEADER, "%Y-%m-%d 00:00:00,%H:%M"),
    "changing offsets": table(
        time=lambda t: t.tz_localize("UTC").tz_convert("Asia/Kolkata" if t.day % 2 else "EST").isoformat()
    ),
    "named zone": table(time=lambda t: f"{t - pd.Timedelta(hours=5):%Y%m%d %H:%M:%S} America/New_York"),
    "spelled offset": table(time=lambda t: f"{t + pd.Timedelta(hours=1):%d.%m.%Y %H:%M:%S}.000 GMT+0100"),
    **{f"epoch /{ns}": table(time=lambda t, ns=ns: str(t.value // ns)) for ns in (1, 10**3, 10**6, 10**9)},
    "epoch as a float": table(time=lambda t: str(t.value / 10**9)),
    "epoch that changes unit": table(time=lambda t: str(t.value // (10**3 if t.day > 15 else 10**6))),
    "epoch with commas": table(time=lambda t: f'"{t.value // 10**9:,}"'),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_text_gives_the_same_hash(tmp_path, form):
    series = read(tmp_path, FORMS[form])
    assert (series.bars.data_hash(), series.dropped, series.rounded) == (BARS.data_hash(), 0, 0)


def excel(time):
    return f"{time.value / 864e11 + 25569:.8f}"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (table("Zeit,A,B,C2,D,E"), {"columns": HEADER}),
        (table("time,open,high,low,Fin,Qty"), {"columns": "close=fin,volume=6"}),
        (table("", "x,%Y-%m-%d,%H:%M"), {"columns": "-,date,time,open,high,low,close,volume"}),
        (table(time="%Hh%M le %d/%m/%y"), {"date_format": "%Hh%M le %d/%m/%y"}),
        (table(time="%y%m%d %H:%M"), {"date_format": "%y%m%d"}),
        (table(time=excel), {"date_format": "excel"}),
        (table("date," + HEADER, lambda t: f"{excel(t)[:5]},{t:%H:%M}"), {"date_format": "excel"}),
        (table(time=lambda t: str(t + pd.Timedelta(hours=9))), {"timezone": "Asia/Tokyo"}),
        (table(time=lambda t: f"{t - pd.Timedelta(hours=5)} EST"), {"timezone": "America/New_York"}),
        (table(time="%Y-%m-%dT%H:%MZ"), {"timezone": "Asia/Tokyo"}),
        (table(number=lambda n: str(n if n in VOLUMES else int(n * 10000))), {"price_scale": 10000}),
        (table().encode("utf-16"), {"encoding": "utf-16"}),
        (table(number=lambda n: f"£{n}").encode("cp1252"), {"encoding": "cp1252"}),
    ],
)
def test_options_settle_what_the_file_does_not(tmp_path, text, options):
    assert read(tmp_path, text, **options).bars.data_hash() == BARS.data_hash()


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("bars.csv", data)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zip", zipped),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_text_gives_the_same_hash(tmp_path, suffix, compress):
    series = read(tmp_path, compress(table().encode()), f"BRK.B.csv.{suffix}")
    assert (series.symbol, series.bars.data_hash()) == ("BRK.B", BARS.data_hash())


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_index("Date"),
        FRAME.set_index("Date").rename_axis(None),
        FRAME.assign(Date=TIMES.tz_localize("UTC").tz_convert("Asia/Tokyo")),
        FRAME.assign(Date=TIMES.date, Time=TIMES.time),
        FRAME.assign(Date=TIMES.normalize(), Time=TIMES.strftime("%H:%M")),
        FRAME.assign(Date=TIMES.as_unit("ms").asi8),
        FRAME.assign(Date=TIMES.as_unit("s").asi8.astype(float), Symbol=pd.Categorical(["KO"] * 3)),
        FRAME.assign(Open=[Decimal(str(p)) for p in FRAME.Open], Tags=[[1], [], [2]]),
        FRAME.astype(str),
    ],
)
@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_binary_files_give_the_same_hash(tmp_path, frame, suffix):
    write = pyarrow.parquet.write_table if suffix == "parquet" else pyarrow.feather.write_feather
    write(pa.Table.from_pandas(frame), tmp_path / f"KO.{suffix}")
    assert read_series(tmp_path / f"KO.{suffix}").bars.data_hash() == BARS.data_hash()


def test_a_float32_price_is_the_decimal_that_it_stands_for(tmp_path):
    FRAME.assign(High=np.float32(1234.57)).to_parquet(tmp_path / "KO.parquet")
    assert read_series(tmp_path / "KO.parquet").bars.high.tolist() == [123457] * 3


@pytest.mark.parametrize("volume", ["", ",", ",-1", ",NaN", ",-nan", ",-"])
def test_absent_volume_is_always_the_same_nan(tmp_path, volume):
    header = HEADER if volume else HEADER.removesuffix(",volume")
    bars = read(tmp_path, f"{header}\n2024-01-02,1,1,1,1{volume}\n").bars
    assert bars.volume.tobytes() == np.array([np.nan]).tobytes()


@pytest.mark.parametrize(("real", "expected"), [(0, 7), (5, 5)])
def test_tick_volume_stands_in_only_for_a_volume_that_is_all_zero(tmp_path, real, expected):
    text = f"date,open,high,low,close,tickvol,vol\n2024-01-02,1,1,1,1,7,{real}\n"
    assert read(tmp_path, text).bars.volume.tolist() == [expected]


@pytest.mark.parametrize("step", [1, -1])
def test_the_hour_that_a_clock_change_repeats_is_told_by_row_order(tmp_path, step):
    rows = [
        f"2024-11-03 {clock},1,1,1,1,1" for clock in ("00:30", "01:00", "01:30", "01:00", "01:30", "02:00")
    ]
    bars = read(tmp_path, "\n".join([HEADER, *rows[::step]]), timezone="America/New_York").bars
    assert np.diff(bars.timestamp).tolist() == [1800 * 10**9] * 5


def test_epoch_times_may_reach_back_before_1970(tmp_path):
    seconds = [-900_000_000, 86_400, 900_000_000]
    bars = read(tmp_path, "\n".join([HEADER, *(f"{s},1,1,1,1,1" for s in seconds)])).bars
    assert (bars.timestamp // 10**9).tolist() == seconds


@pytest.mark.parametrize(
    ("form", "note"),
    [("newest first", "were reversed"), ("no header", "No header"), ("plain", "read as UTC")],
)
def test_what_was_assumed_of_a_clean_file_is_a_routine_note(tmp_path, form, note):
    series = read(tmp_path, FORMS[form])
    assert (note in " ".join(series.routine), series.notes) == (True, ())


def test_with_no_header_an_open_and_close_that_seem_exchanged_are_noted(tmp_path):
    rows = [f"2024-01-0{day},{day + 1},9,1,{day},5" for day in (2, 3, 4)]
    assert "the close comes first" in read(tmp_path, "\n".join(rows)).notes[0]


def test_gaps_and_splits_are_noted_and_left_alone(tmp_path):
    rows = [f"2024-01-{day:02},{p},{p},{p},{p},1" for day, p in ((2, 80), (3, 80), (4, 20), (8, 21))]
    series = read(tmp_path, "\n".join([HEADER, *rows]))
    assert series.bars.close.tolist() == [80, 80, 20, 21]
    assert series.routine[-1].startswith("1 gap(s)")
    assert "2024-01-04T00:00:00+00:00, the close falls to 1/4" in series.notes[-1]


def test_a_gap_longer_than_any_holiday_is_not_routine(tmp_path):
    rows = [f"2024-{day},1,1,1,1,1" for day in ("01-02", "01-03", "01-04", "03-04")]
    assert "The longest is 60 days" in read(tmp_path, "\n".join([HEADER, *rows])).notes[0]


def test_each_symbol_and_each_year_repeats_its_own_hour(tmp_path):
    clocks = ["2023-11-05 01:00", "2024-11-03 01:00", "2024-11-03 01:00", "2024-11-03 02:00"]
    rows = [f"{clock},1,1,1,1,1,{symbol}" for clock in clocks for symbol in "AB"]
    series = read(tmp_path, "\n".join([HEADER + ",symbol", *rows]), timezone="America/New_York", symbol="B")
    assert (series.bars.timestamp // (3600 * 10**9) % 24).tolist() == [5, 5, 6, 7]
    assert "It is read as the first" in series.notes[0]


@pytest.mark.parametrize("options", [{}, {"date_format": "%m/%d/%y"}])
def test_a_year_of_two_digits_is_never_in_the_future(tmp_path, options):
    rows = [f"12/31/{year},1,1,1,1,1" for year in ("62", "99", "24")]
    stamps = read(tmp_path, "\n".join([HEADER, *rows]), **options).bars.timestamp
    assert pd.DatetimeIndex(stamps).year.tolist() == [1962, 1999, 2024]


@pytest.mark.parametrize(("change", "close"), [("0,25%", 13475), ("0.25%", 13.475)])
@pytest.mark.parametrize("separator", ";\t")
def test_another_column_shows_the_decimal_mark(tmp_path, change, close, separator):
    lines = [["date", "open", "high", "low", "close", "change"], ["2024-01-02", *["13.475"] * 4, change]]
    bars = read(tmp_path, "\n".join(map(separator.join, lines))).bars
    assert bars.close[0] / 10**bars.decimals == close


def test_whole_prices_that_could_be_yen_are_read_with_a_note(tmp_path):
    series = read(tmp_path, f"{HEADER}\n2024-01-02,38000,38100,37900,38050,1")
    assert (series.bars.close[0], "--price-scale" in series.notes[0]) == (38050, True)
