"""Each refusal's advice is followed as it is written, and must then give the right profit."""

import gzip
import json
import re
import shlex
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from finazsm.explain.sources import documents, tables

TABLES = Path(__file__).parent / "trade-tables"
TWO_ASSETS = "time,{},side,size,price\n" + "\n".join(
    f"2024-01-0{day},{{{name}}},{side},10,{price}"
    for day, name, side, price in (
        (1, "x", "buy", 10),
        (2, "y", "buy", 300),
        (3, "x", "sell", 12),
        (4, "x", "buy", 12),
    )
)
TRADE = "entry_time,exit_time,size,entry_price,exit_price,{}\n2024-01-02,2024-01-03,10,50,55,{}\n"
FEES = "time,symbol,side,size,price,fee,{}\n"
FEES += "2024-01-02,ZZUSDT,buy,10,50,1,{x}\n2024-01-03,ZZUSDT,sell,10,55,1,{x}\n"


def of(name, old="", new=""):
    return (TABLES / name).read_text().replace(old, new)


def two_strategies():
    result = json.loads(of("freqtrade-result.json"))
    result["strategy"]["Other"] = {"trades": result["strategy"]["Invented"]["trades"][:1]}
    return json.dumps(result)


#: The file, what the user puts for the advice's placeholder, and the right profit.
CASES = {
    "a symbol by its prices": (TWO_ASSETS.format("wkn", x=600901, y=600902), {}, "20"),
    "a symbol by its look": (TWO_ASSETS.format("papier", x="KO", y="PG").replace("300", "11"), {}, "20"),
    "a side": (TRADE.format("way", "Short"), {}, "-50"),
    "a flag for shorts": (TRADE.format("went short", "True"), {}, "-50"),
    "a fee": (TRADE.format("brokerage", "2.5"), {}, "47.5"),
    "a second fee": (FEES.format("stamp tax", x="0.25"), {}, "47.5"),
    "a fee in a third currency": (FEES.format("fee coin", x="BNB"), {"RATE": "3"}, "44"),
    "prices in two currencies": (
        of(
            "ibkr-flex.csv",
            '"USD","-1.25","USD"\n"SELL","20220523"',
            '"EUR","-1.25","EUR"\n"SELL","20220523"',
        ).replace('"6800.80","USD","-1.25","USD"', '"6800.80","EUR","-1.25","EUR"'),
        {"RATE": "2"},
        "48.44",
    ),
    "no point value": (of("ninjatrader-executions.csv"), {" X": " 20"}, "1278"),
    "too few trades": (TRADE.format("net profit", "2496"), {}, "2496"),
    "a wrong profit": (of("tv-point-value.csv", ",800,", ",900,"), {}, "2150"),
    "a wrong profit in lots": (of("mt5-deals.csv", ",57.04,", ",5.04,"), {}, "58.17"),
    "a profit in percent": (TRADE.format("profit", "10%"), {}, "50"),
    "a profit with no position": (
        "time,size,price,pnl\n2024-01-02,1,50,0\n2024-01-03,1,51,4\n2024-01-04,-1,52,2\n",
        {},
        "3",
    ),
    "unknown headings": ("Wann,size,price\n2024-01-02,1,50\n2024-01-03,-1,51\n", {"HEADING": "Wann"}, "1"),
    "an unclear date": ("time,size,price\n01/02/2024,1,50\n01/03/2024,-1,51\n", {}, "1"),
    "two strategies": (two_strategies(), {"NAME": "Other"}, "5.051475"),
}


def advised(message, placeholders):
    """The first run of flags in a message."""
    for placeholder, value in placeholders.items():
        message = message.replace(placeholder, value)
    return shlex.split(re.search(r"(--[a-z-]+ ('[^']*'|[^\s']*[^\s'.,]) ?)+", message)[0])


@pytest.mark.parametrize("case", CASES)
def test_advice_leads_to_the_right_profit(command, case):
    text, placeholders, profit = CASES[case]
    name = "a.json" if text.startswith("{") else "a.csv"
    Path(name).write_text(text)
    flags = advised(command.refusal(name, name), placeholders)
    assert command.answer(name, name, *flags)["profit"]["a"] == profit


@pytest.mark.parametrize(("case", "profit"), [("a side", "50"), ("a fee", "50"), ("a second fee", "48")])
def test_a_question_can_be_answered_no(command, case, profit):
    Path("a.csv").write_text(CASES[case][0])
    flags = advised(command.refusal("a.csv", "a.csv").partition("If not")[2], {})
    assert command.answer("a.csv", "a.csv", *flags)["profit"]["a"] == profit


def test_a_zip_and_its_folder_read_as_the_file_in_them(command):
    with zipfile.ZipFile(TABLES / "freqtrade-result.zip") as archive:
        archive.extractall("result")
    assert command.answer(TABLES / "freqtrade-result.zip", "result")["same"]
    shutil.copy(TABLES / "amibroker.csv", "result")
    for name in ("result", shutil.make_archive("both", "zip", "result")):
        flags = advised(command.refusal(name, name), {"NAME": "amibroker.csv"})
        assert command.answer(name, name, *flags)["profit"]["a"] == "79"


@pytest.mark.parametrize("zone", ["Etc/GMT-8", "America/New_York", "Asia/Kolkata"])
@pytest.mark.parametrize("other_states_zone", [False, True])
def test_sides_in_two_zones_get_the_flag_that_mends_it(command, zone, other_states_zone):
    times = pd.date_range("2024-01-01 15:00", periods=30, freq="9D", tz="UTC")
    fills = pd.DataFrame({"size": [1, -1] * 15, "price": range(100, 130)})
    fills.assign(time=times if other_states_zone else times.tz_localize(None)).to_csv("a.csv")
    fills.assign(time=times.tz_convert(zone).tz_localize(None)).to_csv("b.csv")
    for sides in (("a.csv", "b.csv"), ("b.csv", "a.csv")):
        assert command.answer(*sides, *advised(command.text(*sides).stdout, {}))["same"]


def test_any_reading_flag_can_be_given_for_one_side(command):
    Path("a.csv").write_text("time,size,price\n01/02/2024,1,50\n01/03/2024,-1,51\n")
    Path("b.csv").write_text("Wann;size;price\n02/01/2024;2;500,4\nx;y;z\n03/01/2024;-2;510\n", "utf-16")
    flags = "--date-format-a %m/%d/%Y --date-format-b %d/%m/%Y --encoding-b utf-16 --columns-b time=Wann "
    flags += "--multiplier-a 2 --price-scale-b 10 --decimals-b 1 --drop-invalid-b --decimal-mark-b ,"
    assert command.answer("a.csv", "b.csv", *flags.split())["same"]


def test_input_past_a_limit_is_refused_before_it_is_parsed(command, monkeypatch):
    Path("rows.csv.gz").write_bytes(gzip.compress(b"?\n" * (tables.MAX_ROWS + 100), 1))
    assert "more than 2,000,000 rows" in command.refusal("rows.csv.gz", "rows.csv.gz")
    for name, most in (("a.csv", 512), ("a.json", 256), ("a.html", 64)):
        with Path(name).open("wb") as sparse:
            sparse.truncate(most * documents.MIB + 1)
        assert f"more than {most} MiB" in command.refusal(name, name)
    Path("a.csv").write_text(
        "time,symbol,size,price\n" + "".join(f"2024-01-02,S{n},1,5\n" for n in range(50_001))
    )
    assert "more than 50,000 symbols" in command.refusal("a.csv", "a.csv")
    monkeypatch.setattr(documents, "MAX_BYTES", 10_000)
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", "0" * 10_001)
    assert "a.zip/a.csv holds more than" in command.refusal("a.zip", "a.zip")
