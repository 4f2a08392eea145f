from fractions import Fraction

import pytest
from support import CLASSICS, bars_of, oracle_fills, strategy_of

from finazsm.errors import BadInput
from finazsm.language import lookup
from finazsm.language.model import Strategy
from finazsm.language.tree import Node
from finazsm.trading.contract import Terms

LONG = '[rules]\nlong = "close > open"\n'
DOUBLING = "".join(f'x{n} = "x{n - 1} + x{n - 1}"\n' for n in range(1, 30))
CHAIN = "".join(f'x{n} = "x{n + 1}"\n' for n in range(3000))


def rule(text):
    return f"[params]\nfast = 12\n\n[rules]\nlong = '''{text}'''\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            rule("close > ema(close, fsat)"),
            "line 5, rules.long, character 20: unknown name 'fsat'. Did you mean fast?",
        ),
        (rule("close > emma(close, 3)"), "unknown function 'emma'. Did you mean ema?"),
        (rule("Close > open"), "Did you mean close?"),
        (rule("rsi(close, 14) > close"), "`rsi(close, 14)` is a plain number and `close` is a price"),
        (rule("close * open > 1"), "a price times a price"),
        (rule("1 / close > 1"), "a plain number divided by a price"),
        (rule("close > shift(close, -1)"), "character 22: `-1` is -1. Give shift a whole number from 0"),
        (rule("close > sma(close, fast / 5)"), "`fast / 5` is 2.4. Give sma a whole number from 2"),
        (rule("close > sma(close, volume)"), "period must be made of numbers and params"),
        (rule("close > sma(close)"), "Write it like sma(x, period)"),
        (rule("close > sma(5, 3)"), "needs a series first"),
        (rule("close"), "it is a price, not a condition"),
        (rule("close == open"), "For equality"),
        (rule("(close > open) & (high > low)"), "Write `and`"),
        (rule("close > close[1]"), "write shift(x, n)"),
        (rule("close > 1e999"), "out of range"),
        (rule("close > 1e15 * 1e15"), "past 1e15"),
        (rule("close >"), "invalid syntax"),
        (rule("close > open # why\n and high > low"), "cannot hold a comment"),
        (rule("close > " + "-" * 1900 + "1"), "nested more than 40"),
        (rule("close > " + "(" * 900 + "1" + ")" * 900), "too many nested"),
        (rule(" or ".join(["close > open"] * 200)), "longer than 2,000"),
        (rule("__import__('os').system('true')"), "not something that a strategy can say"),
        (f'[lines]\nx0 = "close"\n{DOUBLING}{LONG}', "lines.x8, character 1: it has more than 500 parts"),
        (f'[lines]\n{CHAIN}x3000 = "close"\n{LONG}', "nested more than 40"),
        (
            f'[lines]\na = "b + 1"\nb = "sma(a, 3)"\n{LONG}',
            "line 3, lines.b, character 5: the line a uses itself (a → b → a)",
        ),
        (f'[lines]\nclose = "open"\n{LONG}', "has that name"),
        ('[rule]\nlong = "close > open"', "line 1, rule: unknown table. Did you mean rules?"),
        (f"{LONG}stop = 5", "line 3, rules.stop: unknown key. It belongs under [exits]"),
        ("[rules]\nlong = close > open", "not valid TOML"),
        ("[rules]\nlong =\N{NO-BREAK SPACE}1", "no-break spaces"),
        ("", "it never trades"),
        (f'{LONG}[exits]\nstop = "rsi(close, 3)"', "Give a distance in price"),
        (f"{LONG}[exits]\nstop = 1\ntrail = 0.1", "takes the place of stop"),
        (f"{LONG}[exits]\ntrail = 5", "line 4, exits.trail: it is out of range"),
        (f'{LONG}[exits]\nboth_levels = "low_first"', "stop_first"),
        (f"{LONG}[size]\ncash_share = 0.5", "starting balance"),
        (f"{LONG}[size]\nunits = 1\nequity_share = 0.5", "Keep one"),
        (f"{LONG}[size]\nunits = 0.5", "whole number"),
        (f'{LONG}short = "close < open"\n[size]\ncash = 9\ncash_share = 0.5', "Use equity_share"),
        (f"{LONG}[costs]\nfee_bps = nan", "give a number"),
        (f"{rule('close > open')}[grid]\nfats = [1]", "Did you mean fast?"),
        (f'require = ["fast > 20"]\n{rule("close > open")}', "needs fast > 20"),
        (f'require = ["close > 20"]\n{LONG}', "on the params alone"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_file_gets_one_message_with_its_key_and_place(text, message):
    with pytest.raises(BadInput) as refused:
        strategy_of(text)
    assert message in str(refused.value)
    assert "\n" not in str(refused.value)


def test_a_constant_beside_a_price_is_in_the_datas_currency_and_elsewhere_plain():
    rules = strategy_of(f"{rule('close > 2 * open + 0.1')}[exits]\nstop = 0.07").program(2).rules
    doubled = Node("*", (Node("number", (), 2.0), Node("open")))
    assert rules.long == Node(">", (Node("close"), Node("+", (doubled, Node("number", (), 10.0)))))
    assert rules.stop == Node("number", (), 7.0)  # 0.07 * 100 is not 7 in floats


def test_numbers_are_the_decimals_that_were_typed():
    text = f'[params]\nt = 0.1\n{LONG}[exits]\ntrail = "t"\n[costs]\nfee_bps = 0.1\nslippage_bps = 0.2'
    assert strategy_of(text).program(2).trail == Fraction(1, 10)
    assert strategy_of(text).terms(Terms(quantity=7)) == Terms(quantity=7, fee_bps=Fraction(3, 10))


@pytest.mark.parametrize(
    ("condition", "bars"),
    [
        ("close > 0.11", [2]),
        ("close >= 0.11", [1]),
        ("crossed_above(close, 0.09)", []),  # it was never seen below
        ("crossed_below(close, sma(close, 2))", [3]),
        ("close / (high - low) < 1", [0]),  # 0, since the divisor is
        ("shift(sma(close, 2), 2) > 0", [3]),
        ("close > 0 or sma(close, 3) > 0", [2]),  # undefined values decide nothing, even in an `or`
    ],
)
def test_the_oracle_enters_at_the_first_close_where_a_condition_is_defined_and_holds(condition, bars):
    fills = oracle_fills(bars_of([10, 11, 12, 9, 9]), strategy_of(rule(condition)), Terms("same_close"))
    assert fills["bar"] == bars


def test_built_in_strategies_go_by_name_or_id_and_a_file_by_its_stem(tmp_path):
    names = ["ema-cross", "sma-cross", "rsi-reversion", "bollinger-reversion", "channel-breakout"]
    assert [Strategy.of(name.upper()) for name in names] == [Strategy.of(id.lower()) for id in CLASSICS]
    assert [Strategy.of(name).id for name in names] == list(CLASSICS)
    assert all(Strategy.of(name).built_in for name in lookup.built_in())
    assert Strategy.of("mine", a="b") == Strategy("mine", {"a": "b"})
    (tmp_path / "P01.toml").write_bytes(b"\xef\xbb\xbf" + LONG.replace("\n", "\r\n").encode())
    saved = Strategy.of(str(tmp_path / "P01.toml"))
    assert (saved.id, saved.built_in, saved.definition.text) == ("P01", False, LONG)


def test_a_file_that_is_missing_too_large_or_not_utf_8_is_refused(tmp_path):
    (tmp_path / "large.toml").write_text(LONG + "#" * 70_000)
    (tmp_path / "wide.toml").write_text(LONG, "utf-16")
    for name, message in (("none", "No such file"), ("large", "64 KiB"), ("wide", "Save it as UTF-8")):
        with pytest.raises(BadInput, match=message):
            Strategy.of(str(tmp_path / f"{name}.toml"))
