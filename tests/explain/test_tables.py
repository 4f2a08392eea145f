"""Tables as people have them, through the command."""

import io
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from finazsm.explain.explain import explain
from finazsm.explain.sources.results import book_from

OWN = """bar,timestamp,side,quantity,price,fee
1,2024-01-02T14:30:00+00:00,1,10,1200.50,0
5,2024-01-16T14:30:00+00:00,-1,20,1210.25,1.5
9,2024-01-23T14:30:00+00:00,1,10,1205.00,1.25
12,2024-02-01T14:30:00+00:00,1,10,1205.00,0.5
"""
FILLS = """Date,Time,Action,Shares,Price,Commission
01/02/2024,2:30 PM,Buy,10,"$1,200.50",
01/16/2024,2:30 PM,Sell,20,"$1,210.25",$1.50
01/23/2024,2:30 PM,Buy to cover,10,"$1,205.00",$1.25
02/01/2024,2:30 PM,Buy,10,"$1,205.00",$0.50
"""
TRADES = """My trades

Side;Qty;Open time;Open price;Close time;Close price;Fees
Long;10;02.01.2024 14:30;1.200,50;16.01.2024 14:30;1.210,25;0,75
Short;10;16.01.2024 14:30;1.210,25;23.01.2024 14:30;1.205,00;2
Long;10;01.02.2024 14:30;1.205,00;;;0,5
;;;;;;
"""
TRADINGVIEW = """\
Trade number,Type,Date and time,Signal,Price USD,Size (qty),Size (value),Net PnL USD,Commission USD
1,Exit long,2024-01-16 14:30,Short,1210.25,10,12005,96.75,0.75
1,Entry long,2024-01-02 14:30,Long,1200.5,10,12005,96.75,0.75
2,Exit short,2024-01-23 14:30,Flat,1205,10,12102.5,50.5,2
2,Entry short,2024-01-16 14:30,Short,1210.25,10,12102.5,50.5,2
3,Exit long,Open,Open,—,10,12050,-0.5,0.5
3,Entry long,2024-02-01 14:30,Long,1205,10,12050,-0.5,0.5
"""
OLDER_TRADINGVIEW = """Trade #,Type,Signal,Date/Time,Price USD,Contracts,Profit USD,Profit %
3,Exit Long,Open,,,10,,
3,Entry Long,Long,2024-02-01 14:30,1205,10,,
2,Exit Short,Flat,2024-01-23 14:30,1205,10,52.5,0.43
2,Entry Short,Short,2024-01-16 14:30,1210.25,10,52.5,0.43
1,Exit Long,Short,2024-01-16 14:30,1210.25,10,97.5,0.81
1,Entry Long,Long,2024-01-02 14:30,1200.5,10,97.5,0.81
"""
SIGNED = """date,amount,price,fee
2024-01-02 14:30,10,"1200,5",0.00 USD
2024-01-16 14:30,(20),"1210,25",1.50 USD
2024-01-23 14:30,10,1205,1.25 USD
2024-02-01 14:30,10,1205,0.50 USD
"""
NEWEST_FIRST = "\n".join([OWN.splitlines()[0], *OWN.splitlines()[:0:-1]])


def written(text):
    Path("a.csv").write_text(OWN)
    Path("b.csv").write_text(text)
    return "a.csv", "b.csv"


@pytest.mark.parametrize("text", [OWN, FILLS, TRADES, TRADINGVIEW, SIGNED, NEWEST_FIRST])
def test_a_table_reads_as_the_trades_that_it_lists(command, text):
    found = command.answer(*written(text))
    assert (found["same"], found["profit"]["b"], found["trades"]["agreeing"]) == (True, "146.75", 3)


def test_a_table_with_no_fees_says_so(command):
    (cause,) = command.answer(*written(re.sub(r",[^,]*\n", "\n", OWN)))["causes"]
    assert (cause["cause"], cause["reason"], cause["side"], cause["profit"]) == (
        "fees",
        "not_stated",
        "b",
        "3.25",
    )


def test_a_net_profit_that_equals_the_gain_states_that_there_were_no_fees(command):
    (cause,) = command.answer(*written(OLDER_TRADINGVIEW))["causes"]
    assert (cause["reason"], cause["side"], cause["profit"]) == ("no_fees", "b", "3.25")


def test_columns_can_be_named(command):
    sides = written(OWN.replace("bar,timestamp", "n,When").replace("price", "Paid at"))
    assert "no column for time or price among n, When" in command.refusal(*sides)
    assert command.answer(*sides, "--table-columns", "time=When,price=Paid at")["same"]
    assert "The roles are" in command.refusal(*sides, "--table-columns", "cost=When")


def test_a_flag_for_one_file_leaves_the_other_readable(command):
    sides = written("date,size,price\n01/02/2024,10,1200.5\n")
    assert "could have the day or the month first" in command.refusal(*sides)
    found = command.answer(*sides, "--date-format", "%m/%d/%Y")
    assert found["causes"][0]["first"]["b"]["time"] == "2024-01-02T00:00:00+00:00"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OWN.replace("1210.25", "####"), "b.csv line 3: the price '####' is not a number"),
        (OWN.replace("1210.25", ""), "b.csv line 3: the price is missing"),
        (OWN.replace(",-1,", ",hold,"), "b.csv line 3: the side 'hold' is not buy or sell"),
        (OWN.replace("2024-01-16", "2024-13-46"), "b.csv line 3: the time"),
        (OWN.replace(",1.5\n", ",1.5,7,7\n"), "b.csv line 3: the row has"),
        ("ts_event,order_side,last_qty,last_px\n1.7042E+18,BUY,1,5\n", "b.csv line 2: the time '1.7042E+18'"),
        (TRADES.replace("23.01.2024", "13.01.2024"), "b.csv line 5: the trade ends before it begins"),
        (TRADINGVIEW.replace("2,Entry", "1,Entry"), "is not that of one entry and one exit"),
        ("date,open,high,low,close,volume\n2024-01-02,1,2,1,2,5\n", "no table of fills or trades"),
    ],
)
def test_a_fault_is_told_with_its_place(command, text, message):
    assert message in command.refusal(*written(text))


def test_tables_of_any_library_read_alike():
    frame = pd.read_csv(io.StringIO(OWN), parse_dates=["timestamp"])
    tables = [pa.table(frame), frame.to_dict("list"), frame.to_dict("records"), frame.set_index("timestamp")]
    for table in [*tables, pytest.importorskip("polars").from_arrow(tables[0]).lazy()]:
        assert explain(book_from(frame, "a"), book_from(table, "b"), {}).agreeing == 3


def test_whole_timestamps_need_no_column_of_dates():
    times = pd.date_range("2024-01-02 10:00", periods=2, name="Date")
    fills = pd.DataFrame({"time": times, "quantity": [1, -1], "price": [5.0, 6.0]}, times)
    assert book_from(fills, "a").time.tolist() == times.as_unit("ns").asi8.tolist()


def test_the_page_stands_alone_and_names_stay_text(command):
    Path("<b>.csv").write_text(OWN.replace("1210.25", "1211"))
    days = pd.date_range("2024-01-01 14:30", periods=40)
    Path("bars.csv").write_text(
        "time,open,high,low,close\n" + "".join(f"{day},1205,1215,1200,1206.5\n" for day in days)
    )
    done = command.text(written(OWN)[0], "<b>.csv", "--data", "bars.csv", "--html", "page.html")
    assert done.stdout.splitlines()[-1].startswith("B makes 15.00 more than A, and 1 trade agrees")
    page = Path("page.html").read_text()
    assert "<b>" not in page
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * 2
    assert "would overwrite" in command.refusal("a.csv", "b.csv", "--html", "b.csv")
