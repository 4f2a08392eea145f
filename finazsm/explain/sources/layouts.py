"""The tables of trades that tools write. To read another tool's, add a row to LAYOUTS."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum


class Shape(Enum):
    FILLS = "a row for each fill"
    TRADES = "a row for each trade"
    HALVES = "a row for each trade's entry, and one for its exit"
    MATCHES = "a row for each purchase that is matched with a sale, where the earlier is the entry"


class Profit(Enum):
    """What the column of profits holds."""

    NET = "after all fees, so it states them even with no column of fees"
    GROSS = "before fees"
    EITHER = "whichever fits"


@dataclass(frozen=True)
class Layout:
    name: str
    shape: Shape
    #: Each role's headings, the likeliest first: patterns, for a heading's letters and digits in lower case.
    #: Every heading that fits `more_fees` is read, and added to the fee.
    headings: Mapping[str, str]
    #: Patterns of headings that the table must have, which tell it from others.
    signature: str = ""
    profit: Profit = Profit.EITHER
    #: 1 if a cost is written as a positive number, -1 if as a negative one, and 0 to tell from the numbers.
    cost_sign: int = 0
    #: Words of this layout's own, by role, and the usual words that they stand for.
    words: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    #: By role, a pattern for the cells of rows that are no trades, such as deposits.
    skip: Mapping[str, str] = field(default_factory=dict)
    in_contracts: bool = False  # sizes are lots or contracts, so a point value is needed
    converts: bool = False  # profits are in the account's currency, which may not be that of the prices
    hides_swaps: bool = False  # profits include overnight interest, which has no column
    in_report: bool = False  # it may be one of several tables in a sheet


_TRADE_ROLES = (
    *(("entry_time", "entry_bar"), ("exit_time", "exit_bar")),
    *(("size",), ("entry_price",), ("exit_price",)),
)
#: One role of each group is needed.
NEEDS = {
    Shape.FILLS: (("time", "bar"), ("size",), ("price",)),
    Shape.TRADES: _TRADE_ROLES,
    Shape.MATCHES: _TRADE_ROLES,
    Shape.HALVES: (("trade",), ("side",), ("time",), ("size",), ("price",)),
}
CURRENCIES = "usd[tc]?|eur|gbp|jpy|chf|cad|aud|inr|btc|eth"
_MONEY = f"({CURRENCIES})?"
_WHEN = "(timestamp|datetime|time|date|dt|ts)(utc)?"
_DONE = "(fill|filled|exec|executed|execution|trade)"
_PROFIT = "(pnl|pl|profit|profitloss|profitandloss)"
_FEE = f"(total)?(fees?|commissions?|comm)(paid)?{_MONEY}"
_ENDS = (("entry", "open"), ("exit", "close"))
_ANY_TABLE = {
    "side": "side orderside action dir(ection)? buysell bs longshort marketpos(ition)? type",
    "size": "filledqty filledquantity filled quantity qty size units shares contracts lots executed amount "
    "volume",
    "symbol": "(trading)?symbols? ticker instrument(id)? contract isin asset pair product(id)? security "
    "stock(code)? column col sid",
    "fee": _FEE,
    "profit": f"net{_PROFIT}{_MONEY} {_PROFIT}(net|comm) reali[sz]ed{_PROFIT} (gross)?{_PROFIT}{_MONEY}",
    "multiplier": "(contract)?multiplier pointvalue contractsize",
    "currency": "quote(asset|currency) currency",
    "fee_currency": "(fee|commission)(coin|asset|currency)",
}


def _ends(role: str, pattern: str) -> dict[str, str]:
    return {f"{end}_{role}": pattern.format(f"({end}|{at})") for end, at in _ENDS}


_FILLS = {
    "time": f"{_DONE}{_WHEN} timestamp(utc)? date(and)?time(utc)? date {_WHEN} createdat",
    "clock": "time",
    "bar": "bar(index)? idx",
    "price": f"({_DONE}|avg|average)(price|px){_MONEY} (price|px){_MONEY}",
} | _ANY_TABLE
_TRADES = (
    _ends("time", "{0}" + _WHEN)
    | _ends("bar", "{0}(bar|idx|index)")
    | {f"{end}_price": f"(avg)?({end}|{at})(price|px|rate){_MONEY} {end}" for end, at in _ENDS}
    | _ends("fee", "{0}" + _FEE)
    | _ANY_TABLE
    | {"status": "status", "short": "isshort"}
)
_ZERO_IS_LONG = {"0": "long", "1": "short"}
_METATRADER = {"side": "type", "size": "size volume lots", "symbol": "symbol item", "profit": "profit"}
_METATRADER_FEES = {"fee": "commission", "more_fees": "fee taxes swap"}
#: Deposits and other bookings, and orders that are only placed, changed or withdrawn.
_METATRADER_SKIP = {"side": r"balance|credit|bonus|correction|modify|delete|expiration|(buy|sell) .+"}
_NINJATRADER_FEES = {"more_fees": "(clearing|exchange|ip|nfa)fee"}

LAYOUTS = (
    Layout(
        "MetaTrader 4's tester report",
        Shape.HALVES,
        _METATRADER | {"trade": "order", "time": "time", "price": "price"},
        signature="sl tp balance",
        profit=Profit.NET,
        words={
            "side": {"buy": "entry long", "sell": "entry short", "swap open": "entry again"}
            | dict.fromkeys(("close", "t/p", "s/l", "close at stop", "close by", "swap close"), "exit")
        },
        skip=_METATRADER_SKIP,
        in_contracts=True,
        converts=True,
        hides_swaps=True,
        in_report=True,
    ),
    Layout(
        "MetaTrader's closed positions",
        Shape.TRADES,
        {"entry_time": "(open)?time", "exit_time": "(close)?time"}
        | {"entry_price": "(open)?price", "exit_price": "(close)?price"}
        | _METATRADER
        | _METATRADER_FEES,
        signature="ticket|position sl tp swap",
        profit=Profit.GROSS,
        cost_sign=-1,
        skip=_METATRADER_SKIP,
        in_contracts=True,
        converts=True,
        in_report=True,
    ),
    Layout(
        "MetaTrader 5's deals",
        Shape.FILLS,
        _METATRADER | _METATRADER_FEES | {"time": "time", "price": "price", "effect": "direction"},
        signature="deal direction",
        profit=Profit.GROSS,
        cost_sign=-1,
        skip=_METATRADER_SKIP,
        in_contracts=True,
        converts=True,
        in_report=True,
    ),
    Layout(
        "Interactive Brokers' trades",  # of a Flex query or an activity statement
        Shape.FILLS,
        {
            "time": "datetime tradedate",
            "clock": "tradetime",
            "side": "buysell",
            "size": "quantity",
            "price": "t(rade)?price",
            "symbol": "symbol isin conid description",
            "fee": "ibcommission commfee",
            "more_fees": "taxes commin[a-z]{3}",
            "profit": "fifopnlrealized realizedpl",
            "multiplier": "multiplier",
            "value": "trademoney notionalvalue proceeds",
            "currency": "currency(primary)?",
            "fee_currency": "ibcommissioncurrency",
            "detail": "levelofdetail datadiscriminator",
        },
        signature="ibcommission|datadiscriminator",
        cost_sign=-1,
        in_report=True,
    ),
    Layout(
        "TradingView's list of trades",
        Shape.HALVES,
        {
            "trade": "trade(number)?",
            "side": "type",
            "time": "date(and)?time",
            "price": "price[a-z]{0,5}",
            "size": "contracts (position)?sizeqty quantity",
            "value": "(position)?sizevalue",
            "fee": "commission[a-z]{0,5}",
            "profit": "(netpn?l|profit)[a-z]{0,5}",
            "status": "signal",
            "symbol": "symbol ticker",
        },
        profit=Profit.NET,
        cost_sign=1,
    ),
    Layout(
        "freqtrade's trades",
        Shape.TRADES,
        _TRADES
        | {"entry_time": "opendate", "exit_time": "closedate", "size": "amount", "status": "isopen"}
        | {"entry_fee_rate": "feeopen", "exit_fee_rate": "feeclose", "income": "fundingfees"}
        | {"profit": "(close)?profitabs", "multiplier": "multiplier"},
        signature="openrate feeopen|profitabs",
        profit=Profit.NET,
        cost_sign=1,
        words={"status": {"true": "open", "1": "open"}},
    ),
    Layout(
        "LEAN's closed trades",
        Shape.TRADES,
        _TRADES,
        signature="iswin|endtradedrawdown totalfees|orderids",
        profit=Profit.GROSS,
        cost_sign=1,
        words={"side": _ZERO_IS_LONG},
        converts=True,
    ),
    Layout(
        "LEAN's order events",
        Shape.FILLS,
        {"time": "time", "size": "fillquantity", "price": "fillprice", "symbol": "symbolvalue symbol"}
        | {"fee": "orderfeeamount", "fee_currency": "orderfeecurrency", "currency": "fillpricecurrency"},
        signature="ordereventid",
        cost_sign=1,
    ),
    Layout(
        "NinjaTrader's trades",
        Shape.TRADES,
        _TRADES | _NINJATRADER_FEES,
        signature="marketpos",
        in_contracts=True,
    ),
    Layout(
        "NinjaTrader's executions",
        Shape.FILLS,
        _FILLS | _NINJATRADER_FEES | {"effect": "ex"},
        signature="ex instrument",
        in_contracts=True,
    ),
    Layout(
        "AmiBroker's trade list",
        Shape.TRADES,
        _TRADES
        | {"entry_time": "date", "exit_time": "exdate", "entry_price": "price", "exit_price": "exprice"}
        | {"side": "trade", "status": "trade"},
        signature="exdate",
        profit=Profit.NET,
        words={"side": {"open long": "long", "open short": "short"}}
        | {"status": {"open long": "open", "open short": "open"}},
    ),
    Layout(
        "Tradovate's performance report",
        Shape.MATCHES,
        _ANY_TABLE
        | {"entry_time": "boughttimestamp", "exit_time": "soldtimestamp"}
        | {"entry_price": "buyprice", "exit_price": "sellprice"},
        profit=Profit.GROSS,
        in_contracts=True,
    ),
    Layout(
        "Tradovate's orders or fills",
        Shape.FILLS,
        _FILLS | {"time": "filltime timestamp", "side": "bs", "value": "notionalvalue"},
        signature="bs contract product",
        skip={"price": ""},
        in_contracts=True,
    ),
    Layout(
        "Nautilus's fills report",
        Shape.FILLS,
        {"time": "tsevent", "side": "orderside", "size": "lastqty", "price": "lastpx"}
        | {"fee": "commission", "symbol": "instrumentid", "currency": "currency"},
        cost_sign=1,
    ),
    Layout(
        "Nautilus's order fills report",
        Shape.FILLS,
        {"time": "tslast", "side": "side", "size": "filledqty", "price": "avgpx"}
        | {"fee": "commissions", "symbol": "instrumentid"},
        cost_sign=1,
    ),
    Layout(
        "vectorbt's raw trade records",
        Shape.TRADES,
        _TRADES,
        signature="col entryidx parentid",
        cost_sign=1,
        words={"side": _ZERO_IS_LONG, "status": {"0": "open"}},
    ),
    Layout(
        "vectorbt's raw order records",
        Shape.FILLS,
        _FILLS,
        signature="col idx side fees",
        cost_sign=1,
        words={"side": _ZERO_IS_LONG},
    ),
    Layout("vectorbt's orders", Shape.FILLS, _FILLS, signature="orderid column fees", cost_sign=1),
    Layout(  # pyfolio's form has the times as an index with no name
        "zipline's transactions",
        Shape.FILLS,
        _FILLS | {"time": f"dt {_FILLS['time']} column1 unnamed0"},
        signature="sid amount",
    ),
    Layout("a table of trades", Shape.TRADES, _TRADES),  # backtesting.py's and vectorbt's, among others
    Layout("a table of fills", Shape.FILLS, _FILLS),  # backtrader's, bt's and finazsm's, among others
)
GENERAL = LAYOUTS[-2:]
ROLES = (*dict.fromkeys((*_FILLS, *_TRADES)), "trade")
