"""Random files for each feature of the language, on series with gaps, exact touches and missing bars."""

import random
from dataclasses import replace

import numpy as np
from generated import COSTS, EXITS, SIGNALS, SIZES, rough_bars
from support import strategy_of

from finazsm.market.bars import COLUMNS, Bars
from finazsm.market.synthetic import MINUTE_NS
from finazsm.trading.contract import Execution

#: Just before a new year, and before New York's clocks go forward and back.
STARTS = ("2020-12-30T21:00", "2021-03-14T04:00", "2021-11-07T04:00")
STEPS = (20, 20, 20, 20, 40, 60, 180, 420, 1440, 4320)  # minutes
ZONES = ("UTC", "America/New_York", "Asia/Kolkata")
LONG_ONLY = [text for text in SIGNALS if "short" not in text]

# Values that go up and down. A file trades on which way one of them has moved.
LINES = (
    "wma(close, {n}) - mean_dev(high, {n} + 1)",
    "(high if close > open else low) + tick",
    "sma(close > open, {n}) + (volume == 50) + (close != open)",
    "sqrt(close - shift(open, 1)) / sqrt(high)",
    "100 * log(close) + log(volume - 30)",
    "floor(volume / 7) + floor(100 * close) / tick",
    "ema(close, 1) + stddev(open, 1) + highest(high, 1) - lowest(low, 1) + tick * rsi(close, 1)",
    "sma((close - open) * (high - low), {n}) + 0.0003",
    "wma(volume / close, floor(sqrt(3 * {n})))",
    "volume if shift(close > open, {n} - 1) or False else (1 if True else 2)",
)
CIRCLES = (
    'x = "0.75 * previous(x, close) + 0.25 * close"',
    'x = "0 if close < open else previous(x, 0) + 1"',
    'x = "max(previous(x, 0), low - atr({n})) if close > previous(x, 0) + 0.02 else low - 0.03"',
    'x = "close - previous(y, open) / 2"\ny = "(sma(x, {n}) + previous(x, 5)) / 2"',
    'armed = "close > shift(high, 1) or previous(armed, False) and close >= open"\nx = "volume * armed"',
    'slow = "ema(close, {n} + 2)"\nx = "close - previous(slow, shift(low, 1))"',
    'x = "high if crossed_above(close, previous(x, close)) else lowest(previous(x, low), 2) / 2 + low / 2"',
    'x = "total(close - open) + total(high - low) / {n}"\n[functions]\n"total(v)" = "previous(total, 0) + v"',
)
CLOCKS = (
    "minute + hour",
    "weekday + (day - 2 * floor(day / 2)) * hour",
    "(year - 2020 + month) * (1 if close > open else -1)",
    "first_of('hour') - last_of('day')",
    "first_of('4h') + 2 * last_of('50m')",
    "(first_of('week') or last_of('month') or last_of('quarter') or first_of('year')) * 100 + volume",
)
LONGER = (
    "close - on('hour', ema(close, {n}))",
    "on('day', high) + on('4h', low - open) - close",
    "on('2h', volume + hour)",
    "close - on('3h', atr(2) + on('day', close))",
    "on('hour', close > shift(close, 1)) + (close > open)",
    "sma(on('90m', previous(close, open)), {n}) - on('week', low)",
)
OTHER_COLUMNS = (
    "column('signal')",
    "ema(column('signal'), {n}) - column('odd one')",
    "close * column('odd one') - shift(open, 1)",
)
ACROSS = (
    "rank(close - open)",
    "rank(sma(close / open, {n})) + rank(volume)",
    "close / of('B', ema(close, {n}))",
    "sma(rank(close > open), 2) - of('C', rank(high - low))",
    "of('A', previous(close, open)) - close",
)
STATEFUL = (
    'long = "close > open and position == 0"\nexit_long = "bars_held >= {n}"',
    'long = "close > shift(close, 1) and bars_held != 1"\nshort = "close < entry_price - 0.04"',
    'short = "close < open"\nexit_short = "close > best_price + 0.05 or bars_held > {n} + 2"',
    'long = "close > open"\nexit_long = "best_price - close > atr({n}) or held * position > 500"',
    'long = "close >= open and position < 1"\nshort = "close < open and bars_held >= {n}"',
)
WITH_MONEY = (
    'long = "close > open and cash > 1_500"\nexit_long = "equity < 1_999 and bars_held > 1 or bars_held > 4"',
    'long = "close < open"\nshort = "equity - cash > 3 * close and close > open"',
)
LEVELS = (
    'stop_price = "entry_price * (1 - 0.004 * position)"',
    'stop_price = "best_price - position * atr({n})"\ntarget = 0.08',
    'target_price = "entry_price + position * tick * (9 if bars_held < {n} else 2)"\nstop = 0.07',
    'stop_price = "entry_price - 5 * tick * position if bars_held > 0 else None"\n'
    'target_price = "entry_price + (0.04 if position > 0 else -0.04) if volume > 30 else None"',
    'stop_price = "lowest(low, {n}) if position > 0 else highest(high, {n})"\n'
    'target_price = "close + position * (high - low) / 3"\nboth_levels = "high_first"',
    'stop_price = "sma(close, {n})"',  # often on the wrong side of the close
    'trail = 0.005\ntarget_price = "entry_price + 6 * tick * position"',
)
ENTRIES = {
    "long": ("stop = high + tick", "stop = sma(high, {n})", "limit = low", "limit = close - atr({n}) / 3"),
    "short": ("stop = low - tick", "stop = sma(low, {n})", "limit = high", "limit = ema(close, {n})"),
}
BOTH_SIDES = (
    'long = "True"\nshort = "True"\nexit_long = "volume > 70"\nexit_short = "volume < 30"',
    'long = "volume > 20"\nshort = "volume < 80"',
)
LOTS = (
    "units = 0.37\nlot = 0.01",
    "units = 250\nlot = 100",
    "cash = 9\nequity_share = 0.8\nlot = 0.001",
    "cash = 2_000\nequity_share = 0.5\nlot = 3",
    "cash = 7\ncash_share = 0.5\nlot = 0.05",
)
FORMULAS = (
    'units = "volume - 10"',
    'cash = 3_000\nunits = "0.001 * equity / (atr({n}) + tick)"',
    'units = "500 / close"',
    'cash = 900\nequity_share = "0.9 if close > sma(close, {n}) else volume / 200"',
    'cash = 40\nunits = "equity / close / (3 + position)"\nlot = 0.1',
)
RESIZES = (
    'units = "min(held + 10, 40)"\nresize = "close > open"',
    'units = "30 if bars_held < 1 else held - 10"\nresize = "bars_held >= {n} - 1"',
    'cash = 9_000\nequity_share = 0.3\nresize = "volume > 40"',
    'cash = 5_000\nequity_share = "volume / 300"\nresize = "True"',
)
FEES = (
    "fee_per_unit = 0.005",
    "fee_bps = 0\nfee_per_unit = 0.0125\nfee_minimum = 0.5",
    "fee_bps = 7.5\nfee_minimum = 0.725",
)
PLACES = (
    "max_positions = 1",
    'max_positions = 2\npriority = "close / open"',
    'max_positions = 1\npriority = "volume"',
)


def dated_bars(seed, count=60, base=1000, stamps_of=None):
    """Rough bars at uneven times, with two other columns of which one starts late."""
    clock, draw = random.Random(seed if stamps_of is None else stamps_of), random.Random(f"columns {seed}")
    start = np.datetime64(clock.choice(STARTS), "ns").astype(np.int64)
    stamps = start + MINUTE_NS * np.cumsum([clock.choice(STEPS) for _ in range(count)])
    signal = np.array([draw.randint(-8, 8) / 4 for _ in range(count)])
    signal[: draw.randint(0, 6)] = np.nan
    columns = {"signal": signal, "odd one": np.array([draw.choice([0.9, 1.0, 1.1]) for _ in range(count)])}
    return replace(rough_bars(seed, count, base), timestamp=stamps, columns=columns)


def dated_portfolio(seed, count=40, own_dates=False):
    """With `own_dates`, one asset lists late, one ends early, and each misses some bars."""
    draw, assets = random.Random(seed), {}
    spans = draw.sample([(0, count), (count // 4, count), (0, 3 * count // 4)], 3)
    for n, (name, span) in enumerate(zip("ABC", spans, strict=True), 1):
        bars = dated_bars(f"{seed} {n}", count, 700 * n, seed)
        kept = [bar for bar in range(*span) if draw.random() < 0.85] if own_dates else slice(None)
        assets[name] = Bars(
            *(getattr(bars, column)[kept] for column in COLUMNS),
            bars.decimals,
            columns={key: column[kept] for key, column in bars.columns.items()},
        )
    return Bars.portfolio(assets)


class Choices:
    """Consecutive seeds go through every form that is asked for `in_turn`."""

    def __init__(self, seed):
        self.seed, self.any = seed, random.Random(seed).choice

    def in_turn(self, forms):
        return forms[self.seed % len(forms)]

    def on_line(self, lines):
        rules = self.any(
            [
                'long = "x > shift(x, 1)"\nshort = "x < shift(x, 1)"',
                'long = "crossed_above(x, shift(x, 1))"\nexit_long = "x <= shift(x, 2)"',
            ]
        )
        return {"rules": rules, "lines": lines if lines in CIRCLES else f'x = "{lines}"'}

    def sized(self, size):
        rules = self.any(LONG_ONLY if "cash_share" in size else SIGNALS[:3] + SIGNALS)
        return {
            "rules": rules,
            "size": size,
            "exits": self.any([*EXITS, *[""] * 5]),
            "costs": self.any(COSTS),
        }

    def entering(self, rules):
        sides = [side for side in ENTRIES if f'\n{side} = "' in f"\n{rules}"]
        forms = [(side, *self.any(ENTRIES[side]).split(" = ")) for side in sides]
        return {"rules": rules, "entries": "\n".join(f'{side}_{key} = "{at}"' for side, key, at in forms)}

    def state(self):
        rules = self.in_turn(STATEFUL + WITH_MONEY)
        size = self.any(["cash = 2_000\nunits = 20", "cash = 2_000\nequity_share = 0.2"])
        return {"rules": rules, "size": size * (rules in WITH_MONEY), "exits": self.any(["", "", *EXITS[:3]])}

    def rotation(self):
        held = self.any(["rank(close / shift(close, {n})) <= 2", "rank(volume) == 1"])
        when = self.in_turn(["True", "last_of('4h')", "first_of('day')"])
        return {
            "rules": f'long = "{when} and {held}"\nexit_long = "{when} and not {held}"',
            "size": f'cash = 50_000\nequity_share = 0.45\nresize = "{when}"',
        }

    def mixture(self, several):
        tables = self.on_line(self.any(LINES + CIRCLES + CLOCKS + LONGER + OTHER_COLUMNS + ACROSS * several))
        tables |= {"exits": self.any((*LEVELS, *EXITS, *[""] * 6)), "costs": self.any(FEES + COSTS)}
        tables["size"] = (
            self.any(LOTS[:-1] + FORMULAS + RESIZES * 2) + f"\n{self.any((*PLACES, ''))}" * several
        )
        return tables | (self.entering(tables["rules"]) if self.seed % 3 else {})


ONE_ASSET = {
    "lines": lambda draw: draw.on_line(draw.in_turn(LINES)),
    "previous": lambda draw: draw.on_line(draw.in_turn(CIRCLES)),
    "calendar": lambda draw: draw.on_line(draw.in_turn(CLOCKS)),
    "on": lambda draw: draw.on_line(draw.in_turn(LONGER)),
    "column": lambda draw: draw.on_line(draw.in_turn(OTHER_COLUMNS)),
    "state": Choices.state,
    "levels": lambda draw: draw.sized(draw.any(SIZES)) | {"exits": draw.in_turn(LEVELS)},
    "entries": lambda draw: draw.entering(draw.in_turn(BOTH_SIDES + SIGNALS)),
    "entries with exits": lambda draw: (
        draw.entering(draw.any(BOTH_SIDES + SIGNALS)) | {"exits": draw.in_turn(EXITS[:-1] + LEVELS)}
    ),
    "lots": lambda draw: draw.sized(draw.in_turn(LOTS)),
    "size formulas": lambda draw: draw.sized(draw.in_turn(FORMULAS)),
    "resize": lambda draw: draw.sized(draw.in_turn(RESIZES)),
    "fees": lambda draw: draw.sized(draw.any(SIZES + LOTS[:1])) | {"costs": draw.in_turn(FEES)},
    "mixture": lambda draw: draw.mixture(False),
}
SHARED_DATES = {
    "rank and of": lambda draw: draw.on_line(draw.in_turn(ACROSS)),
    "rotation": Choices.rotation,
    "max_positions": lambda draw: draw.sized(f"{draw.any(SIZES)}\n{draw.in_turn(PLACES)}"),
}
OWN_DATES = {
    "own dates": lambda draw: draw.sized(draw.in_turn(SIZES)),
    **{f"{name} on own dates": tables for name, tables in SHARED_DATES.items()},
    "mixture on own dates": lambda draw: draw.mixture(True),
}
FEATURES = ONE_ASSET | SHARED_DATES | OWN_DATES


def feature_case(feature, seed):
    """The bars, the strategy and the execution, as `generated.check` takes them."""
    draw = Choices(seed)
    tables = "".join(f"[{name}]\n{text}\n" for name, text in FEATURES[feature](draw).items())
    text = f'timezone = "{draw.any(ZONES)}"\n{tables}'.replace("{n}", draw.any("234"))
    data = dated_bars(seed) if feature in ONE_ASSET else dated_portfolio(seed, own_dates=feature in OWN_DATES)
    return data, strategy_of(text), draw.any([*Execution, Execution.NEXT_OPEN])
