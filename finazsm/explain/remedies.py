"""For each reason, the setting of each engine that makes it do as the other side does."""

FEES = {
    "backtesting.py": "Backtest(commission=...)",
    "vectorbt": "fees=",
    "backtrader": "broker.setcommission(commission=...)",
}
SLIPPAGE = {
    "backtesting.py": "Backtest(spread=...)",
    "vectorbt": "slippage=",
    "backtrader": "broker.set_slippage_perc(...)",
}
MORE_CASH = {
    "backtesting.py": "give it more cash=, or a margin= below 1",
    "vectorbt": "give it more init_cash=",
    "backtrader": "give it more with broker.setcash(), or size a smaller share",
}
NEXT_OPEN = "shift the signals by a bar, with .vbt.signals.fshift(), and pass price=prices.Open"


def _setting(settings: dict[str, str]) -> dict[str, str]:
    return {engine: f"that is set by {setting}" for engine, setting in settings.items()}


#: By reason: for the side that it is said of, and for the other side.
REMEDIES: dict[str, tuple[dict[str, str], dict[str, str]]] = {
    "close_vs_next_open": (
        {
            "vectorbt": NEXT_OPEN,
            "backtesting.py": "pass trade_on_close=False",
            "backtrader": "leave out broker.set_coc(True)",
        },
        {"backtesting.py": "pass trade_on_close=True", "backtrader": "call broker.set_coc(True)"},
    ),
    "open_vs_close": ({"vectorbt": "pass price=prices.Open"}, {"vectorbt": "leave price= out"}),
    "level_basis": (
        {
            "vectorbt": 'pass stop_entry_price="fillprice"',
            "backtesting.py": "set trade.sl and trade.tp from trade.entry_price, once it is open",
            "backtrader": "place them in notify_order, from order.executed.price",
        },
        {"vectorbt": 'pass stop_entry_price="val_price", with val_price= that close'},
    ),
    "stop_at_close": ({"vectorbt": "pass open=, high= and low="}, {}),
    "close_of_touch": ({"vectorbt": "pass sl_stop= or tp_stop=, in place of exit signals"}, {}),
    "refused": (MORE_CASH, {}),
    "cut": (MORE_CASH, {}),
    "sized_at_close": (
        {
            "backtrader": "run Cerebro(cheat_on_open=True), and size in next_open() from data.open[0]",
            "vectorbt": "pass val_price=prices.Open",
        },
        {"backtesting.py": "pass size= in units, worked out from self.data.Close[-1]"},
    ),
    "whole_units": (
        {"backtesting.py": "use backtesting.lib.FractionalBacktest"},
        {
            "vectorbt": "pass size_granularity=1",
            "backtrader": "use a whole-unit sizer, such as PercentSizerInt",
        },
    ),
    **dict.fromkeys(("no_fees", "fee_rate"), (_setting(FEES), _setting(FEES))),
    "slippage": (_setting(SLIPPAGE), _setting(SLIPPAGE)),
}
