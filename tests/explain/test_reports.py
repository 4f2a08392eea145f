"""Invented reports with the awkward parts of real ones: several tables, spanned cells and other rows."""

import json
from pathlib import Path

import pytest


def page(text):
    """A line is a row. A cell that ends in *N spans N columns, and one that is ~ is hidden."""

    def cell(text):
        content, _, span = text.partition("*")
        return f"<td colspan={span or 1}{' class=hidden' * (text == '~')}><b>{content}</b></td>"

    rows = ("<tr>" + "".join(map(cell, line.split("|"))) + "</tr>" for line in text.strip().splitlines())
    return "<html><body><table>" + "\n".join(rows) + "</table></body></html>"


MT4_STATEMENT = """
Account: 1*2|Name: Z*5|Currency: USD*7
Closed Transactions:*14
Ticket|Open Time|Type|Size|Item|Price|S / L|T / P|Close Time|Price|Commission|Taxes|Swap|Profit
1|2024.03.01 08:00:00|balance|Deposit*10|5&nbsp;000.00
2|2024.03.04 09:15:00|buy|0.50|zzausd|1.08420|0|0|2024.03.05 13:45:00|1.08810|-4.00|0.00|-1.20|195.00
3|2024.03.05 14:30:00|sell|1.00|zzbusd|2085.40|0|0|2024.03.06 10:05:00|2099.10|-8.00|0.00|0.50|-1 370.00
4|2024.03.06 14:30:00|buy limit|1.00|zzbusd|2000.00|0|0|2024.03.06 15:05:00|2091.10|cancelled*4
&nbsp;*10|-12.00|0.00|-0.70|-1 175.00
Closed P/L:*12|-1 187.70*2
Open Trades:*14
Ticket|Open Time|Type|Size|Item|Price|S / L|T / P|&nbsp;|Price|Commission|Taxes|Swap|Profit
5|2024.03.07 09:15:00|sell|0.10|zzausd|1.09000|0|0|&nbsp;|1.08900|-0.80|0.00|0.00|10.00
Working Orders:*14
Ticket|Open Time|Type|Size|Item|Price|S / L|T / P|Market Price*2|&nbsp;*4
No transactions*14
Summary:*14
Balance:*2|3 812.30*2|Equity:*4|3 821.50
"""
MT4_TESTER = """
Symbol*2|ZZAUSD (Invented)*4
Bars in test|100|Ticks modelled|900|Modelling quality|n/a
#|Time|Type|Order|Size|Price|S / L|T / P|Profit|Balance
1|2024.03.04 09:00|buy stop|1|1.00|1.10000|0|0|*2
2|2024.03.04 10:00|buy|1|1.00|1.10000|0|0|*2
3|2024.03.04 10:05|modify|1|1.00|1.10000|1.09|0|*2
4|2024.03.04 12:00|close|1|0.40|1.10100|1.09|0|40.00|1040.00
5|2024.03.04 12:00|buy|2|0.60|1.10000|1.09|0|*2
6|2024.03.04 13:00|sell|3|0.20|1.10300|0|0|*2
7|2024.03.04 14:00|s/l|3|0.20|1.10400|0|0|-20.00|1020.00
8|2024.03.05 00:00|swap close|2|0.60|1.10200|1.09|0|120.00|1140.00
9|2024.03.05 00:00|swap open|4|0.60|1.10200|1.09|0|*2
10|2024.03.06 12:00|close at stop|4|0.60|1.10500|1.09|0|172.60|1312.60
"""
MT5_TESTER = """
Total Net Profit:*3|23.50|Gross Profit:*3|31.00
Orders*13
Open Time|Order|Symbol|Type|Volume*2|Price|S / L|T / P|Time*2|State|Comment
2024.03.04 10:00:00|2|ZZAUSD|buy|0.1 / 0.1*2|0.00|||2024.03.04 10:00:00*2|filled|
Deals*13
Time|Deal|Symbol|Type|Direction|Volume|Price|Order|~|Commission|Fee|Swap|Profit|Balance|Comment
2024.03.01 00:00:00|1||balance|||||~|0.00|0.00|0.00|1 000.00|1 000.00|
2024.03.04 10:00:00|2|ZZAUSD|buy|in|0.1|2 000.00|2|~|-0.50|0.00|0.00|0.00|999.50|
2024.03.04 11:00:00|3|ZZAUSD|sell|in|0.1|2 002.00|3|~|-0.50|0.00|0.00|0.00|999.00|
2024.03.05 10:00:00|4|ZZAUSD|sell|out|0.1|2 003.10|4|~|-0.50|0.00|-0.25|31.00|1 029.25|tp
2024.03.05 11:00:00|5|ZZAUSD|buy|out|0.1|2 002.50|5|~|-0.50|-0.25|0.00|-5.00|1 023.50|sl
*8|-2.00|-0.25|-0.25|26.00|1 023.50|
"""
IB_STATEMENT = """Statement,Header,Field Name,Field Value
Statement,Data,Title,Activity Statement
Trades,Header,DataDiscriminator,Asset Category,Currency,Symbol,Date/Time,Quantity,T. Price,C. Price,\
Proceeds,Comm/Fee,Basis,Realized P/L,MTM P/L,Code
Trades,Data,Order,Stocks,USD,ZZA,"2024-03-04, 10:30:00","1,000",17.25,17,-17250,-5,17255,0,-250,O
Trades,Data,Order,Stocks,USD,ZZA,"2024-03-05, 10:30:00","-1,000",17.5,17,17500,-5.5,-17255,239.5,500,C
Trades,Data,ClosedLot,Stocks,USD,ZZA,2024-03-04,"1,000",17.255,,,,17255,239.5,,ST
Trades,SubTotal,,Stocks,USD,ZZA,,0,,,250,-10.5,0,239.5,250,
Trades,Header,DataDiscriminator,Asset Category,Currency,Symbol,Date/Time,Quantity,T. Price,C. Price,\
Notional Value,Comm/Fee,Basis,Realized P/L,MTM P/L,Code
Trades,Data,Order,Futures,USD,ZZH4,"2024-03-04, 11:00:00",-1,5000,5001,250000,-2.25,0,0,-50,O
Trades,Data,Order,Futures,USD,ZZH4,"2024-03-06, 11:00:00",1,4998,5001,-249900,-2.25,0,95.5,150,C
Dividends,Header,Currency,Date,Description,Amount
Dividends,Data,USD,2024-03-16,ZZB Cash Dividend,2.5
"""
NINJATRADER = """Trade number,Instrument,Account,Strategy,Market pos.,Qty,Entry price,Exit price,Entry time,\
Exit time,Entry name,Exit name,Profit,Cum. net profit,Commission,Clearing Fee,\
Exchange Fee,IP Fee,NFA Fee,MAE,
1,ZZ 12-24,Sim1,,Short,3,20010.00,20000.00,9/22/2024 9:35:12 AM,9/22/2024 9:41:00 AM,S,B,$57.00,$57.00,\
$2.10,$0.60,$0.30,$0.00,$0.00,$4.00,
2,ZZ 12-24,Sim1,,Long,1,20000.00,19990.00,9/22/2024 1:00:00 PM,9/22/2024 1:05:00 PM,B,S,($21.00),$36.00,\
$0.70,$0.20,$0.10,$0.00,$0.00,$20.00,
"""
TRADOVATE_ORDERS = """orderId,B/S,Contract,Product,avgPrice,filledQty,Fill Time,Status,Timestamp,Date,\
Quantity,Type,Notional Value
1, Buy,ZZU4,ZZ,5000.25,2,08/20/2024 09:31:05, Filled,08/20/2024 09:31:05,8/20/24,2, Market,"50,002.50"
2, Sell,ZZU4,ZZ,,,, Canceled,08/20/2024 09:32:05,8/20/24,2, Stop,
3, Sell,ZZU4,ZZ,5010.5,2,08/20/2024 09:45:10, Filled,08/20/2024 09:32:05,8/20/24,2, Limit,"50,105.00"
"""
AMIBROKER = """Symbol,Trade,Date,Price,Ex. date,Ex. Price,% chg,Profit,% Profit,Contracts,Position value
ZZA,Short (max loss),13.03.2022,200,14.03.2022,204,2%,-41.00,-2%,10,2000
ZZA,Open Long,15.03.2022,200,16.03.2022,203,1.5%,29.00,1.5%,10,2000
"""
ADJUSTED = json.dumps(
    [
        {"pair": "ZZ/USDT", "amount": 1, "open_rate": 100, "close_rate": 120, "profit_abs": 29.07}
        | {"fee_open": 0.001, "fee_close": 0.001, "funding_fees": -0.5}
        | {
            "orders": [
                {"amount": size, "safe_price": price, "ft_order_side": side, "ft_is_entry": side == "buy"}
                | {"order_filled_timestamp": 1_700_000_000_000 + price * 60_000}
                for side, size, price in (("buy", 2, 100), ("sell", 1, 110), ("sell", 1, 120))
            ]
        }
    ]
)
REPORTS = {
    "statement.htm": (page(MT4_STATEMENT).encode(), "-1178.5"),
    "tester.htm": (page(MT4_TESTER).encode(), "312.6"),
    "tester5.html": (page(MT5_TESTER).encode("utf-16"), "23.5"),
    "activity.csv": (IB_STATEMENT.encode(), "335"),
    "ninjatrader.csv": (NINJATRADER.encode(), "36"),
    "amibroker.csv": (AMIBROKER.encode(), "-12"),
    "adjusted.json": (ADJUSTED.encode(), "29.07"),
}


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_gives_its_own_profit(command, name):
    content, profit = REPORTS[name]
    Path(name).write_bytes(content)
    found = command.answer(name, name)
    assert (found["profit"]["a"], found["reconciled"]["a"], found["same"]) == (profit, True, True)


def test_deals_that_have_lost_their_sides_are_not_passed_over(command):
    Path("a.html").write_text(page(MT5_TESTER.replace("|buy|", "||").replace("|sell|", "||")))
    assert "the side is missing" in command.refusal("a.html", "a.html")


def test_a_point_value_comes_from_the_value_of_an_order(command):
    Path("orders.csv").write_text(TRADOVATE_ORDERS)
    assert command.answer("orders.csv", "orders.csv", "--multiplier", "7")["profit"]["a"] == "102.5"
