"""What is inferred from a table's own profits, and what is refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

TABLES = Path(__file__).parent / "trade-tables"


def itself(command, text, *flags, name="a.csv"):
    Path(name).write_text(text)
    return command.answer(name, name, *flags)


def trades(seed, symbols, count=30):
    """Each symbol is (name, price, point value). `gain` is in money, before fees."""
    random = np.random.default_rng(seed)
    name, price, worth = map(np.array, zip(*(symbols[at % len(symbols)] for at in range(count)), strict=True))
    entry = np.round(price * random.uniform(0.9, 1.1, count), 2)
    leave = np.round(entry * random.uniform(0.98, 1.02, count), 2)
    size, days = random.choice([-9, -3, -1, 1, 2, 7], count), pd.date_range("2024-01-01", periods=2 * count)
    table = pd.DataFrame(
        {"symbol": name, "size": size, "entry_time": days[::2], "exit_time": days[1::2]}
        | {"entry_price": entry, "exit_price": leave}
    )
    return table, size * (leave - entry) * worth, np.abs(size) * (entry + leave) * worth


@pytest.mark.parametrize("seed", range(12))
def test_point_values_and_fees_are_worked_out_from_net_profits(command, seed):
    symbols = [("ES", 5000, 50), ("KO", 60, 1), ("MES", 5000, 5), ("DAX", 18000, 25)][seed % 2 :][
        : 1 + seed % 3
    ]
    table, gain, turnover = trades(seed, symbols)
    fee = np.round([turnover * 2e-4, table["size"].abs() * 0.12, gain * 0 + 0.5, gain * 0][seed % 4], 2)
    table.assign(net_profit=np.round(gain - fee, 2)).to_csv("a.csv")
    worth = {name: value for name, _, value in symbols}
    table.assign(size=table["size"] * table.symbol.map(worth), fee=fee).to_csv("b.csv")
    found = command.answer("a.csv", "b.csv")
    assert (found["same"], found["reconciled"]) == (True, {"a": True, "b": None})
    assert float(found["profit"]["a"]) == pytest.approx((gain - fee).sum())


def test_what_is_inferred_is_said(command):
    assert (
        "imply a point value of 2 for ZZAH3"
        in command.text(*[TABLES / "tradovate-performance.csv"] * 2).stderr
    )
    assert "after fees of 4.62, which" in command.text(*[TABLES / "tv-commission-in-profit.csv"] * 2).stderr


@pytest.mark.parametrize(
    ("name", "right", "wrong", "line"),
    [
        ("tv-point-value.csv", ",800,", ",700,", 5),
        ("tv-point-value.csv", ",800,", ",900,", 5),
        ("tv-commission-in-profit.csv", ",-3.27,", ",-13.27,", 7),
        ("tv-commission-in-profit.csv", ",12.72,", ",17.72,", 5),
        ("amibroker.csv", ",15.00,", ",-15.00,", 4),
        ("mt4-report.csv", "165.00,", "150.00,", 4),
        ("mt5-deals.csv", ",57.04,", ",55.04,", 8),
        ("tradovate-performance.csv", "$55.00", "$50.00", 4),
        ("binance-starts-in-position.csv", "24.75", "20.75", 4),
    ],
)
def test_a_profit_that_nothing_explains_is_refused_at_its_trade(command, name, right, wrong, line):
    Path(name).write_text((TABLES / name).read_text().replace(right, wrong))
    assert f"{name} line {line}: the profit is stated as" in command.refusal(name, name)


def test_profits_in_the_accounts_currency(command):
    """A lot of USDJPY is 100,000 dollars, and gains yen."""
    table, gain, _ = trades(1, [("USDJPY", 150, 100_000)], 12)
    table = table.sort_values("entry_price").assign(
        entry_time=table.entry_time.values, exit_time=table.exit_time.values
    )
    profit = np.round(gain[table.index] / table.exit_price, 2)
    rows = [
        f"{at},{t.entry_time},{'buy' if t.size > 0 else 'sell'},{abs(t.size)},usdjpy,{t.entry_price},0,0,"
        f"{t.exit_time},{t.exit_price},-7,0,1.5,{own}"
        for at, (t, own) in enumerate(zip(table.itertuples(), profit, strict=True))
    ]
    header = "Ticket,Open Time,Type,Size,Item,Price,S / L,T / P,Close Time,Price,Commission,Taxes,Swap,Profit"
    found = itself(command, "\n".join([header, *rows]))
    assert float(found["profit"]["a"]) == pytest.approx(profit.sum() - 12 * 5.5)
    table.assign(size=table["size"] * 100_000, fee=5.5).to_csv("b.csv")
    assert [(c["cause"], c["reason"], c["side"]) for c in command.answer("a.csv", "b.csv")["causes"]] == [
        ("adjustment", "currency", "a")
    ]


def test_profits_from_prices_that_the_table_has_rounded(command):
    table, _, _ = trades(2, [("KO", 60, 1)])
    exact = table.entry_price + np.random.default_rng(0).uniform(-0.005, 0.005, len(table))
    profit = np.round(table["size"] * 100 * (table.exit_price - exact), 2)
    found = itself(command, table.assign(size=table["size"] * 100, pnl=profit).to_csv())
    assert float(found["profit"]["a"]) == pytest.approx(profit.sum())
    assert not found["fees_stated"]["a"]


def test_shorts_that_show_only_in_the_profit(command):
    table, gain, _ = trades(3, [("KO", 60, 1)])
    table.to_csv("b.csv")
    table.assign(size=table["size"].abs(), pnl=gain.round(2)).to_csv("a.csv")
    assert command.answer("a.csv", "b.csv")["same"]


def test_a_negative_fee_is_a_rebate_where_the_profit_says_so(command):
    table, gain, _ = trades(4, [("KO", 60, 1)])
    for fee in (0.25, -0.25):
        found = itself(command, table.assign(commission=-0.25, pnl=(gain - fee).round(2)).to_csv())
        assert float(found["profit"]["a"]) == pytest.approx((gain - fee).sum())


FILLS = "time,side,size,price{}\n2024-01-02,buy,10,50{}\n2024-01-05,sell,10,55{}\n"


def test_a_fee_that_is_not_stated_is_unknown(command):
    Path("a.csv").write_text(FILLS.format("", "", ""))
    Path("b.csv").write_text(FILLS.format(",fee", ",0", ",0"))
    neither = command.text("a.csv", "a.csv")
    assert (neither.exit_code, neither.stdout.count("before fees")) == (0, 3)
    for tolerance in ("0", "5"):
        found = command.answer("a.csv", "b.csv", "--tolerance", tolerance)
        assert (found["same"], [(c["reason"], c["side"]) for c in found["causes"]]) == (
            False,
            [("not_stated", "a")],
        )


def test_a_fee_in_the_traded_asset_is_worth_its_price(command):
    text = "time,pair,side,executed,price,fee\n2024-01-02,BTCUSDT,BUY,2BTC,50,0.01BTC\n"
    text += "2024-01-05,BTCUSDT,SELL,2BTC,55,0.25USDT\n"
    assert itself(command, text)["profit"]["a"] == "9.25"


def test_an_open_trade_is_valued_at_its_sources_price(command):
    text = (TABLES / "tv-point-value.csv").read_text().replace("13:15,out", "13:15,Open")
    assert itself(command, text)["profit"]["a"] == "2150"
    Path("b.csv").write_text(text.replace("4106.75", "4107.75").replace(",500,", ",550,"))
    assert [(c["reason"], c["profit"]) for c in command.answer("a.csv", "b.csv")["causes"]] == [
        ("mark", "50")
    ]


def test_a_history_that_adds_to_an_earlier_position(command):
    text = "time,side,size,price,realized pnl\n2024-01-02,buy,1,50,0\n2024-01-03,sell,1,55,7\n"
    text += "2024-01-03,sell,2,55,14\n2024-01-04,sell,2,55,0\n2024-01-05,buy,2,54,2\n"
    found = itself(command, text)
    assert (found["profit"]["a"], found["trades"]["a"], found["reconciled"]["a"]) == ("23", 2, True)


def test_runs_on_one_asset_stay_apart(command):
    rows = [
        f"2024-01-0{day},\"({n}, 'AA')\",{size},{price}"
        for n in (20, 50)
        for day, size, price in ((2, n, 10), (3, -n, 11))
    ]
    Path("a.csv").write_text("\n".join(["time,column,size,price", *rows]))
    Path("b.csv").write_text("time,symbol,size,price\n2024-01-02,AA,70,10\n2024-01-03,AA,-70,11\n")
    Path("AA.csv").write_text("time,open,high,low,close\n2024-01-02,10,11,10,11\n2024-01-03,11,11,10,11\n")
    for flags in ((), ("--data", "AA.csv")):
        assert command.answer("a.csv", "b.csv", *flags)["trades"] == {"a": 2, "b": 1, "agreeing": 0}
    assert "several symbols that could be AA" in command.refusal("a.csv", "b.csv", "--symbol", "AA")
    assert command.answer("a.csv", "b.csv", "--symbol-a", "(20, 'AA')")["profit"]["a"] == "20"
    found = command.answer(TABLES / "two-listings-a.csv", TABLES / "two-listings-b.csv")
    assert (found["trades"]["agreeing"], found["causes"][0]["first"]["symbol"]) == (1, "RY.TO")
