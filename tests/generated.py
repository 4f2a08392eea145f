"""Random strategies, bars that tell engines' rules apart, and holding an adapter to the oracle on them."""

import random

import numpy as np
import pytest
from support import listed, strategy_of

from finazsm.engines import capabilities
from finazsm.engines.builtin import BUILTINS
from finazsm.engines.reference_engines import Oracle
from finazsm.engines.registry import Unavailable, load
from finazsm.market.bars import Bars
from finazsm.market.synthetic import MINUTE_NS, START_NS
from finazsm.trading.contract import Execution, Terms

#: The usual forms share the tuned forms' order code and are slow. test_usual_forms.py runs a sample.
SLOW = ("BACKTRADER_USUAL", "BACKTESTING_PY_USUAL")
ENGINES = [
    name for name, row in BUILTINS.items() if (row.races or name == "NT_FEATURES") and name not in SLOW
]
SIGNALS = (
    'long = "close > shift(close, 1)"\nshort = "close < shift(close, 2)"',
    'long = "close > open"\nexit_long = "close < shift(low, 1)"',
    'long = "close >= sma(close, 3)"\nshort = "close < open"\nexit_short = "high > shift(high, 1)"',
    'long = "close <= open"',
    'short = "close >= open"\nexit_short = "close < shift(low, 2)"',
)
EXITS = (
    "stop = 0.05",
    'target = "1.5 * atr(3)"',
    "stop = 0.04\ntarget = 0.06",
    'stop = "atr(2)"\ntarget = "high - low"\nboth_levels = "high_first"',
    "trail = 0.004",
    "trail = 0.0123\ntarget = 0.1",
    "",
)
SIZES = ("", "units = 7", "cash = 2_000\ncash_share = 0.3", "cash = 500\nequity_share = 1.5")
COSTS = ("", "fee_bps = 25", "fee_bps = 2.5\nslippage_bps = 0.75")


def rough_bars(seed, count=60, base=1000):
    """Few distinct prices, so that levels are touched exactly; with gaps and flat bars."""
    draw, close, rows = random.Random(seed), base, []
    for _ in range(count):
        opening = close + draw.choice([0, 0, 0, 0, 1, -1, 5, -5, 12, -12])
        flat = draw.random() < 0.15
        close = opening + (not flat) * draw.randint(-6, 6)
        up, down = ((not flat) * draw.choice([0, 0, 1, 2, 4, 9]) for _ in range(2))
        rows.append(
            (opening, max(opening, close) + up, min(opening, close) - down, close, draw.randint(1, 99))
        )
    return Bars(START_NS + MINUTE_NS * np.arange(count), *np.array(rows).T, 2)


def rough_portfolio(seed, count=60):
    return Bars.portfolio(
        {name: rough_bars(f"{seed} {n}", count, 700 * n) for n, name in enumerate("ABC", 1)}
    )


def random_orders(seed):
    """Consecutive seeds go through every pair of exits and sizes."""
    draw, exits, size = random.Random(seed), EXITS[seed % len(EXITS)], SIZES[seed % len(SIZES)]
    rules = draw.choice([text for text in SIGNALS if "cash_share" not in size or "short" not in text])
    return strategy_of(f"[rules]\n{rules}\n[exits]\n{exits}\n[size]\n{size}\n[costs]\n{draw.choice(COSTS)}")


def _value(draw, priced, depth):
    if not depth:
        return draw.choice(
            ["open", "high", "low", "close", "close", "atr({n})"]
            if priced
            else ["volume", "rsi(close, {n})", "close / open"]
        ).format(n=draw.randint(2, 6))
    forms = [
        "{a} + {b}",
        "{a} - {b}",
        "min({a}, {b})",
        "max({a}, {b})",
        "abs({a} - {b})",
        "-{a}",
        "{k} * {a}",
    ]
    forms += ["{a} / {k}", "{k} - {a}", "shift({a}, {n} - 2)", "{a} * {plain}", "{a} / {plain}"]
    forms += [f"{name}({{a}}, {{n}})" for name in ("sma", "ema", "rma", "stddev", "highest", "lowest")] * 2
    forms += [] if priced else ["rsi({price}, {n})", "{price} / atr({n})", "rsi({a}, {n})"]
    kinds = {"a": priced, "b": priced, "plain": False, "price": True}
    parts = {name: f"({_value(draw, kind, draw.randrange(depth))})" for name, kind in kinds.items()}
    return draw.choice(forms).format(**parts, n=draw.randint(2, 6), k=draw.choice(["0.5", "3", "k"]))


def _condition(draw, depth):
    if depth and draw.random() < 0.5:
        form = draw.choice(["({}) and ({})", "({}) or ({})", "not ({})", "({}) and k > 1"])
        return form.format(_condition(draw, depth - 1), _condition(draw, depth - 1))
    priced = draw.random() < 0.6
    a = _value(draw, priced, draw.randint(0, 3))
    b = draw.choice([f"sma({a}, 3)", f"shift({a}, 1)", _value(draw, priced, 1), "10" if priced else "50"])
    forms = ["{} > {}", "{} < {}", "{} >= {}", "{} <= {}", "crossed_above({}, {})", "crossed_below({}, {})"]
    return draw.choice(forms).format(a, b)


def random_rules(seed):
    draw = random.Random(seed)
    names = draw.choice(
        ["long short", "long exit_long", "short exit_short", "long short exit_long exit_short"]
    )
    rules = "".join(f'{name} = "{_condition(draw, 2)}"\n' for name in names.split())
    return strategy_of(f"[params]\nk = 1.25\n[rules]\n{rules}")


def declared(adapter, data, strategy, execution, **more):
    needed = capabilities.features(
        strategy, execution, bool(data.symbols), own_dates=not data.shares_dates, **more
    )
    return BUILTINS[adapter].capabilities.refusal(needed)


def available(adapter):
    try:
        load(adapter)
    except Unavailable as error:
        pytest.skip(str(error))
    return adapter


def runnable(adapter, cases, **more):
    """Those that the adapter does not declare."""
    kept = [case for case in cases if not declared(adapter, *case, **more)]
    return kept or pytest.skip(declared(adapter, *cases[0], **more))


def settled(data, strategy, execution="next_open"):
    return not list(Oracle(strategy.terms(Terms(Execution(execution)))).near_ties(data, strategy))


def engine_and_oracle(adapter, strategy, execution, data=None):
    """With the strategy as the oracle must run it: under the engine's own rule for both levels."""
    terms, rule = strategy.terms(Terms(Execution(execution))), BUILTINS[adapter].both_levels
    engine = load(adapter)(terms).expecting(strategy, () if data is None else data.symbols)
    return engine, Oracle(terms), strategy.under(rule) if rule else strategy


def check(adapter, data, strategy, execution="next_open"):
    """Assert the oracle's fills, and return how many there are."""
    engine, oracle, own = engine_and_oracle(adapter, strategy, execution, data)
    expected = listed(oracle.backtest(data, own))
    found = listed(engine.backtest(engine.convert(data), strategy))
    assert found == expected, f"{execution}\n{strategy.defined.text}"
    return len(expected["bar"])
