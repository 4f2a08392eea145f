import pickle
from fractions import Fraction

import pytest
from generated_features import dated_portfolio
from support import CLASSICS, bars_of, oracle_fills, strategy_of

from finazsm.errors import BadInput
from finazsm.language import lookup
from finazsm.language.model import Strategy
from finazsm.language.tree import Node
from finazsm.trading.contract import Terms

LONG = '[rules]\nlong = "close > open"\n'
DOUBLING = "".join(f'x{n} = "x{n - 1} + x{n - 1}"\n' for n in range(1, 30))
CHAIN = "".join(f'x{n} = "x{n + 1}"\n' for n in range(3000))
# Each calls the next twice, with other arguments, and keeps only one of the answers.
TREE_OF_CALLS = '[functions]\n"f20(x)" = "x"\n"first(a, b)" = "a"\n' + "".join(
    f'"f{n}(x)" = "first(f{n + 1}(x + 1), f{n + 1}(x + 2))"\n' for n in range(20)
)


def lines(**texts):
    return "[lines]\n" + "".join(f'{name} = "{text}"\n' for name, text in texts.items()) + LONG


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
        (rule("close * open > close"), "`close * open` is a price to the power 2 and `close` is a price"),
        (rule("1 / close > volume"), "`1 / close` is a price to the power -1"),
        (rule("sqrt(sqrt(sqrt(sqrt(close)))) > 1"), "a price to the power 1/16"),
        (rule("close > column('stop')"), "money(x) makes a price of a plain number"),
        (rule("close > money(open)"), "character 15: `open` is a price already"),
        (rule("close > shift(close, -1)"), "character 22: `-1` is -1. Give shift a whole number from 0"),
        (rule("close > sma(close, fast / 5)"), "`fast / 5` is 2.4. Give sma a whole number from 1"),
        (rule("close > sma(close, volume)"), "period must be made of numbers and params"),
        (rule("close > sma(close)"), "Write it like sma(x, period)"),
        (rule("close > sma(5, 3)"), "needs a series first"),
        (rule("close"), "it is a price, not a condition"),
        (rule("hour in (9, 10)"), "not something that a strategy can say"),
        (rule("close is open"), "only >, <, >=, <=, == and != compare"),
        (rule("(close > open) & (high > low)"), "Write `and`"),
        (rule("close > close[1]"), "write shift(x, n)"),
        (rule("close > 1e999"), "out of range"),
        (rule("close > 1e15 * 1e15"), "past 1e15"),
        (rule("close >"), "invalid syntax"),
        (rule("close > open # why\n and high > low"), "cannot hold a comment"),
        (rule("close > " + "-" * 1900 + "1"), "nested more than 80"),
        (rule("close > " + "(" * 900 + "1" + ")" * 900), "too many nested"),
        (rule(" or ".join(["close > open"] * 200)), "longer than 2,000"),
        (rule("__import__('os').system('true')"), "not something that a strategy can say"),
        (f'[lines]\nx0 = "close"\n{DOUBLING}{LONG}', "lines.x12, character 1: it has more than 5,000 parts"),
        (f'[lines]\n{CHAIN}x3000 = "close"\n{LONG}', "nested more than 80"),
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
        (f'require = ["tick > 20"]\n{LONG}', "on the params alone"),
        (rule("close > sma(entry_price, 3)"), "character 13: entry_price is the trade's state"),
        (rule("crossed_above(close, best_price)"), "which cannot stand inside crossed_above"),
        (rule("shift(position == 0, 1)"), "position is the trade's state, which cannot stand inside shift"),
        (rule("rank(held) == 1"), "cannot stand inside rank"),
        (rule("on('day', bars_held) > 1"), "cannot stand inside on"),
        (rule("of('SPY', position) > 0"), "cannot stand inside of"),
        (lines(a="held", b="previous(a, 0)"), "lines.b, character 10: held is the trade's state"),
        (rule("equity > 5"), "rules.long, character 1: equity needs a positive starting balance"),
        (lines(a="previous(a + 1, 0)"), "previous takes the name of a line"),
        (lines(a="previous(b, 0)"), "lines.a, character 10: unknown name 'b'"),
        (lines(a="previous(a, 1) * close"), "Give previous a first value of that unit"),
        (lines(a="previous(b, False)", b="volume"), "b is a plain number, but its value at the bar before"),
        (lines(a="on('day', previous(a, 0) + close)"), "a circle of lines passes through on"),
        (lines(a="rank(previous(a, 0))"), "a circle of lines passes through rank"),
        (lines(a="rank(close)", b="on('day', a + 1)"), "lines.b, character 1: rank cannot stand inside on"),
        (rule("on('day', " * 7 + "close" + ")" * 7 + " > 1"), "nested more than 6 deep"),
        (lines(**{f"x{n}": f"previous(x{n}, 0) + 1" for n in range(101)}), "more than 100 lines"),
        (
            f'timezone = "America/NewYork"\n{LONG}',
            "line 1, timezone: unknown zone 'America/NewYork'. Did you",
        ),
        (f'timezone = "../../etc/passwd"\n{LONG}', "unknown zone"),
        (f'dates = "all"\n{LONG}', 'give "own" or "shared"'),
        (rule("first_of('montly')"), "character 10: unknown period 'montly'. Did you mean month?"),
        (rule("last_of('25h')"), "up to a day"),
        (rule("last_of(day)"), "Give text in quotes"),
        (rule("close > 'open'"), "is text"),
        (rule("hour() > 3"), "Write hour without brackets"),
        (rule("close > (open if volume else low)"), "`volume` is a plain number, not a condition"),
        (rule("close > (open if hour > 1 else None)"), "may be None"),
        (rule("_range() > 1"), "unknown function"),
        (rule("close > hma(close, 0.5)"), "Give hma"),
        (f'[functions]\n"f(x)" = "g(x)"\n"g(x)" = "1 + f(x)"\n{LONG}', "calls itself"),
        (f'[functions]\n"f(x)" = "1 + f(x)"\n{LONG}', "line 2, functions.f(x), character 5: the function f"),
        (f'[functions]\n"sma(x, p)" = "x"\n{LONG}', "there is a function sma already"),
        (f'[functions]\nf = "close"\n{LONG}', "give a name and its arguments' names"),
        (f'{LONG}[functions."f(x)"]\ny = "x"', "line 3, functions.f(x): it has no value. Add a line named f"),
        (
            f'[functions]\n"f(x)" = "x + y"\n{rule("f(close) > 1")}',
            "functions.f(x), character 5: unknown name",
        ),
        (f"{TREE_OF_CALLS}{rule('f0(1) > 1')}", "the file is past 50,000 parts"),
        (
            f'{LONG}[exits]\nstop_price = "volume"',
            "line 4, exits.stop_price: it is a plain number. Give a price",
        ),
        (f"{LONG}[exits]\nstop_price = 5\ntrail = 0.1", "takes the place of trail"),
        (f'{LONG}[exits]\nstop = "1 if hour > 1 else None"', "may be None"),
        (f'{LONG}[entries]\nlong_stop = "high"\nlong_limit = "low"', "long_stop is given too"),
        (f'{LONG}[entries]\nlong_stop = "high"\nshort_stop = "low"', "[rules] has no short"),
        (f'{LONG}short = "True"\n[entries]\nlong_stop = "high"', "Add short_stop or short_limit"),
        (f'{LONG}[entries]\nlong_stop = "high"\n[size]\ncash = 9\ncash_share = 1', "Use equity_share"),
        (f'{LONG}[size]\ncash = 9\ncash_share = 1\nresize = "True"', "Use equity_share"),
        (f'{LONG}[size]\nunits = "close"', "it is a price. Give a plain number"),
        (f"{LONG}[size]\nlot = 0", "above 0"),
        (f"{LONG}[size]\nlot = 1000", "100 units are 0 lots"),
        (f"{LONG}[size]\nmax_positions = 1.5", "line 4, size.max_positions: give a whole number"),
        (f'{LONG}[size]\npriority = "close"', "only under max_positions"),
        (f"{LONG}[costs]\nfee_minimum = -1", "0 or more"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_file_gets_one_message_with_its_key_and_place(text, message):
    with pytest.raises(BadInput) as refused:
        strategy_of(text)
    assert message in str(refused.value)
    assert "\n" not in str(refused.value)


def test_an_unknown_column_or_symbol_is_refused_with_its_place():
    bars = dated_portfolio(1)
    for text, data, message in (
        ("column('signl') > 0", bars, "character 8: unknown column 'signl'. Did you mean signal?"),
        ("column('signal') > 0", bars_of([1]), "The data has no other columns"),
        ("of('SPY', close) > 0", bars, "line 5, rules.long, character 1: unknown symbol 'SPY'. Use one of"),
        ("of('SPY', close) > 0", bars_of([1]), "Give several assets"),
    ):
        with pytest.raises(BadInput) as refused:
            strategy_of(rule(text)).check_bars(data)
        assert message in str(refused.value)


def test_a_files_own_names_hide_the_built_in_ones_but_not_from_the_library():
    own = '[params]\nhour = 3\n[functions]\n"atr(p)" = "p * tick"\n[lines]\nmacd = "macd(close, hour, 5)"\n'
    hidden = strategy_of(f'{own}[rules]\nlong = "macd > atr(2) and supertrend(3, 10) > 0"')
    plain = strategy_of(
        '[rules]\nlong = "ema(close, 3) - ema(close, 5) > 2 * tick and supertrend(3, 10) > 0"'
    )
    assert hidden.program(2) == plain.program(2)


def test_recursive_lines_are_equal_only_where_their_values_are():
    """Engines keep values by node, across a sweep and across files."""
    text = '[params]\na = 2\nb = 2\n[lines]\nx = "previous(x, 0) / a + close"\n[rules]\nlong = "x > b"'

    def line(text, **params):
        return strategy_of(text, **params).program(2).rules.long.args[0]

    assert line(text) == line(text, b=3) == pickle.loads(pickle.dumps(line(text)))
    assert line(text).args[0].args[0] != line(text, a=3).args[0].args[0]
    assert line(text).args[0].args[0] != line(text.replace("close", "open")).args[0].args[0]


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
