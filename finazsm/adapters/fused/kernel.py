"""FUSED's compiled pass over the bars, a block at a time so that nothing leaves the cache.

In each block every distinct line is computed once. Each candidate then compares its lines 64 bars
at a stroke, and its ledger visits only the bars at which the target changes. A line is NaN where it
is undefined, and is kept relative to the close, so that a tie at 10^9 ticks is still a tie.

It is all one file because Numba's disk cache notices a change only in a function's own file.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from finazsm.market.bars import Floats, Ints

WORD = 64
BLOCK = 8 * WORD
EMA, SMA, RSI, DEVIATION, HIGHEST, LOWEST = range(6)

#: One indicator, with what it carries from block to block.
LINE = np.dtype(
    [(name, "i8") for name in ("kind", "period", "total", "coarse")]
    + [("squares", "u8"), ("level", "f8"), ("losses", "f8")]
)
#: It enters when a - k * b > high and leaves when c - m * d < low, where a to d number lines.
CANDIDATE = np.dtype([(name, "i8") for name in "abcd"] + [(name, "f8") for name in ("k", "m", "high", "low")])
Records = NDArray[Any]

compiled = njit(error_model="numpy", fastmath={"contract"})


@intrinsic
def _compare(context: Any, table: Any, a: Any, b: Any, k: Any, high: Any, low: Any) -> Any:
    """Where table[a:] - k * table[b:] is above `high`, and below `low`: a bit for each of 64 bars.

    LLVM turns these 64-wide operations into whatever vector instructions the processor has.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.VectorType(ir.DoubleType(), WORD)
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        a, b = (builder.load(builder.gep(data, [at]), typ=wide, align=8) for at in args[1:3])
        lane_0 = ir.Constant(ir.VectorType(ir.IntType(32), WORD), None)
        lone = (builder.insert_element(wide(None), x, ir.IntType(32)(0)) for x in args[3:])
        k, high, low = (builder.shuffle_vector(x, x, lane_0) for x in lone)
        score = builder.fsub(a, builder.fmul(k, b, flags=["contract"]), flags=["contract"])
        tests = builder.fcmp_ordered(">", score, high), builder.fcmp_ordered("<", score, low)
        words = [builder.bitcast(test, ir.IntType(WORD)) for test in tests]
        return context.make_tuple(builder, signature.return_type, words)

    return types.UniTuple(types.int64, 2)(table, a, b, k, high, low), emit


@intrinsic
def _lowest_bit(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, args: builder.cttz(args[0], ir.IntType(1)(0))


@compiled
def _ema(line: Any, close: Ints, moves: Floats, start: int, out: Floats) -> None:
    """The average less the close."""
    period, level = line.period, line.level
    if start == period - 1:
        out[0] = level = (close[:period].sum() - period * close[start]) / period
        moves, out = moves[1:], out[1:]
    keep = (period - 1) / (period + 1)
    twice = keep * keep
    for pair in range(len(out) // 2):  # two bars a step halves the chain of dependent operations
        first, second = moves[2 * pair], moves[2 * pair + 1]
        out[2 * pair] = keep * (level - first)
        pull = keep * (keep * first + second)
        out[2 * pair + 1] = level = twice * level - pull
    if len(out) % 2:
        out[-1] = level = keep * (level - moves[-1])
    line.level = level


@compiled
def _sma(line: Any, close: Ints, start: int, out: Floats) -> None:
    """The average less the close. `total` holds the window without its newest bar."""
    period = line.period
    total = close[:start].sum() if start == period - 1 else line.total
    newest, oldest = close[start:], close[start - period + 1 :]
    for i in range(len(out)):
        total += newest[i]
        out[i] = (total - period * newest[i]) / period
        total -= oldest[i]
    line.total = total


@compiled
def _rsi(line: Any, close: Ints, moves: Floats, start: int, out: Floats) -> None:
    """Minus the rsi, so that entering is a line above a level here too."""
    period, gains, losses = line.period, line.level, line.losses
    if start == period:
        for i in range(period):
            gains += max(close[i + 1] - close[i], 0)
            losses += max(close[i] - close[i + 1], 0)
        out[0] = -100 * gains / (gains + losses) if gains + losses else -50
        moves, out = moves[1:], out[1:]
    keep = (period - 1) / period
    for i in range(len(out)):  # both are `period` times Wilder's averages
        gains = keep * gains + max(moves[i], 0.0)
        losses = keep * losses + max(-moves[i], 0.0)
        # A flat bar leaves the rsi as it was, so it holds, even once the averages have underflowed.
        out[i] = -100 * gains / (gains + losses) if moves[i] else np.nan
    line.level, line.losses = gains, losses


@compiled
def _deviation(line: Any, close: Ints, start: int, out: Floats) -> None:
    """The standard deviation, from period * sum(x * x) - sum(x) ** 2 without cancellation.

    That integer can need 100 bits. Wrapping arithmetic gives the lower 64, and a coarse sum the rest.
    """
    period, total, squares, coarse = line.period, line.total, line.squares, line.coarse
    if start == period - 1:
        for x in close[:start]:
            total, squares, coarse = total + x, squares + np.uint64(x * x), coarse + (x * x >> 20)
    newest, oldest = close[start:], close[start - period + 1 :]
    for i in range(len(out)):
        x = newest[i]
        total, squares, coarse = total + x, squares + np.uint64(x * x), coarse + (x * x >> 20)
        lower = float(np.int64(np.uint64(period) * squares - np.uint64(total) * np.uint64(total)))
        upper = np.rint((period * 2.0**20 * coarse - float(total) * total - lower) * 2.0**-64)
        out[i] = np.sqrt(upper * 2.0**64 + lower) / period
        x = oldest[i]
        total, squares, coarse = total - x, squares - np.uint64(x * x), coarse - (x * x >> 20)
    line.total, line.squares, line.coarse = total, squares, coarse


@compiled
def _channel(period: int, edge: Ints, sign: int, close: Ints, start: int, out: Floats) -> None:
    """The close less the highest (sign 1) or lowest (-1) `edge` of the `period` bars before it.

    Each window is cut at a multiple of the period, into a part scanned backwards and one forwards.
    """
    for offset in range(0, len(out), period):
        cut, part = start + offset, out[offset : offset + period]
        before, after, closes = edge[cut - period : cut], edge[cut:], close[cut:]
        best = latest = sign * before[period - 1]
        for i in range(period - 1, -1, -1):
            best = max(best, sign * before[i])
            if i < len(part):
                part[i] = best
        for i in range(len(part)):
            part[i] = closes[i] - sign * max(part[i], latest)
            latest = max(latest, sign * after[i])


@compiled
def _advance(line: Any, high: Ints, low: Ints, close: Ints, moves: Floats, start: int, row: Floats) -> None:
    """Write the line's values for the block that begins at `start`, and NaN in the rest of `row`."""
    kind = line.kind
    first = line.period - 1 if kind in (EMA, SMA, DEVIATION) else line.period
    skip = min(max(first - start, 0), len(moves))
    row[:skip] = np.nan
    row[len(moves) :] = np.nan
    out, moves, start = row[skip : len(moves)], moves[skip:], start + skip
    if len(out) == 0:
        return
    if kind == EMA:
        _ema(line, close, moves, start, out)
    elif kind == SMA:
        _sma(line, close, start, out)
    elif kind == RSI:
        _rsi(line, close, moves, start, out)
    elif kind == DEVIATION:
        _deviation(line, close, start, out)
    elif kind == HIGHEST:
        _channel(line.period, high, 1, close, start, out)
    else:
        _channel(line.period, low, -1, close, start, out)


@njit(cache=True, nogil=True, error_model="numpy")
def run(
    high: Ints,
    low: Ints,
    close: Ints,
    prices: Ints,
    terms: tuple[int, int, int, int],
    lines: Records,
    candidates: Records,
    books: Ints,
    fills: Ints,
) -> None:
    """Keep each candidate's row of `books`: fill count, fees, cash before fees, and target.

    A target set at bar i fills at prices[i + lag]. A lone candidate's fills go in the five rows of
    `fills`, unless that is empty.
    """
    lag, quantity, fee_bps, leave_target = terms
    stride = BLOCK + 8  # rows a power of two apart would evict each other
    table, moves = np.empty(len(lines) * stride), np.zeros(BLOCK)
    signals = np.empty((BLOCK // WORD, 2), np.int64)
    for start in range(0, len(close), BLOCK):
        size, since = min(BLOCK, len(close) - start), max(start, 1)
        now, then, moved = close[since:], close[since - 1 :], moves[since - start : size]
        for i in range(len(moved)):
            moved[i] = now[i] - then[i]
        for j in range(len(lines)):
            _advance(lines[j], high, low, close, moves[:size], start, table[j * stride :][:BLOCK])

        for j in range(len(candidates)):
            rule = candidates[j]
            a, b, c, d = rule.a * stride, rule.b * stride, rule.c * stride, rule.d * stride
            for word in range(BLOCK // WORD):
                at = word * WORD
                enter, leave = _compare(table, a + at, b + at, rule.k, rule.high, rule.low)
                if a != c or b != d or rule.k != rule.m:
                    leave = _compare(table, c + at, d + at, rule.m, rule.high, rule.low)[1]
                signals[word, 0], signals[word, 1] = enter, leave

            count, fees, cash, target = books[j, 0], books[j, 1], books[j, 2], books[j, 3]
            for word in range(BLOCK // WORD):
                enter, leave = signals[word, 0], signals[word, 1]
                due = (enter if target != 1 else 0) | (leave if target != leave_target else 0)
                while due:
                    bit = _lowest_bit(due)
                    bar = start + word * WORD + bit + lag
                    if bar == len(close):
                        break
                    entering = enter >> bit & 1
                    due = (leave if entering else enter) & -2 << bit
                    wanted = 1 if entering else leave_target
                    units, price = (wanted - target) * quantity, prices[np.uint64(bar)]
                    scaled = np.uint64(abs(units) * price * fee_bps)
                    odd = scaled // np.uint64(10_000) & np.uint64(1)
                    fee = np.int64((scaled + np.uint64(4_999) + odd) // np.uint64(10_000))
                    if fills.size:
                        fills[0, count], fills[1, count] = bar, 2 * entering - 1
                        fills[2, count], fills[3, count], fills[4, count] = abs(units), price, fee
                    count, fees, cash, target = count + 1, fees + fee, cash - units * price, wanted
            books[j, 0], books[j, 1], books[j, 2], books[j, 3] = count, fees, cash, target
