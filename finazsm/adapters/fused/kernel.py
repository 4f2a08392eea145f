"""FUSED's compiled pass over the bars, a block at a time so that nothing leaves the cache.

In each block every distinct line is computed once. Each candidate then compares its lines 64 bars
at a stroke, and its ledger visits only the bars at which the target changes. A line is NaN where it
is undefined, and is kept relative to the close, so that a tie at 10^9 ticks is still a tie.

It is all one file because Numba's disk cache notices a change only in a function's own file.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped, unused-ignore]
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from finazsm.market.bars import Floats, Ints

WORD, LANES = 64, 4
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

    Numba has no vector types. LLVM turns these into whatever instructions the processor has.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide, word = ir.VectorType(ir.DoubleType(), LANES), ir.IntType(WORD)
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        rows = [builder.gep(data, [at]) for at in args[1:3]]
        lane_0 = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
        lone = (builder.insert_element(wide(None), x, ir.IntType(32)(0)) for x in args[3:])
        k, high, low = (builder.shuffle_vector(x, x, lane_0) for x in lone)
        words = [word(0), word(0)]
        for bit in map(word, range(0, WORD, LANES)):
            a, b = (builder.load(builder.gep(row, [bit]), typ=wide, align=8) for row in rows)
            score = builder.fsub(a, builder.fmul(k, b, flags=["contract"]), flags=["contract"])
            for i, (test, level) in enumerate(((">", high), ("<", low))):
                bits = builder.bitcast(builder.fcmp_ordered(test, score, level), ir.IntType(LANES))
                words[i] = builder.or_(words[i], builder.shl(builder.zext(bits, word), bit))
        return context.make_tuple(builder, signature.return_type, words)

    return types.UniTuple(types.int64, 2)(table, a, b, k, high, low), emit


@intrinsic
def _lowest_bit(context: Any, word: Any) -> Any:
    """The place of the lowest bit that is set, or 64."""
    return word(word), lambda context, builder, signature, args: builder.cttz(args[0], ir.IntType(1)(0))


@intrinsic
def _bit_count(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@compiled
def _ema(line: Any, close: Ints, moves: Floats, start: int, out: Floats) -> None:
    """The average less the close."""
    period, level = line.period, line.level
    if start == period - 1:
        out[0] = level = (close[:period].sum() - period * close[start]) / period
        moves, out = moves[1:], out[1:]
    keep = (period - 1) / (period + 1)
    twice, one = keep * keep, np.uint64(1)  # an unsigned index is spared the check for a negative one
    for pair in range(len(out) // 2):  # two bars a step halves the chain of dependent operations
        i = np.uint64(2 * pair)
        first, second = moves[i], moves[i + one]
        out[i] = keep * (level - first)
        out[i + one] = level = twice * level - (twice * first + keep * second)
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


@compiled
def _changes(signals: Ints, long: int, offsets: Ints) -> int:
    """List the bars at which a block's signals turn the position, and count them."""
    count = 0
    for word in range(BLOCK // WORD):
        enter, leave = signals[2 * word], signals[2 * word + 1]
        # Holding a position is a carry: an entry makes one, an exit ends it, other bars pass it on.
        was_long = np.int64(np.uint64(enter) + np.uint64(~leave) + np.uint64(long)) ^ enter ^ ~leave
        turns = np.uint64(enter & ~was_long | leave & was_long)
        long = int((was_long ^ np.int64(turns)) >> (WORD - 1) & 1)
        slot, count = count, count + int(np.int64(_bit_count(turns)))
        while True:  # four at a time, needed or not, so that the branch is predictable
            for i in range(4):
                offsets[np.uint64(slot + i)] = word * WORD + np.int64(_lowest_bit(turns))
                turns &= turns - np.uint64(1)
            slot += 4
            if not turns:
                break
    return count


@compiled
def _leaves_first(signals: Ints) -> bool:
    for word in range(BLOCK // WORD):
        enter, leave = signals[2 * word], signals[2 * word + 1]
        if enter or leave:
            return _lowest_bit(leave) < _lowest_bit(enter)
    return False


@njit(cache=True, nogil=True, error_model="numpy")
def run(
    high: Ints,
    low: Ints,
    close: Ints,
    prices: Ints,
    terms: tuple[int, int, int, int],
    lines: Records,
    candidates: Records,
    record: bool,
) -> tuple[Ints, Ints]:
    """Each candidate's fill count, fees, cash before fees and target; and a lone one's five fill columns.

    A target set at bar i fills at prices[i + lag].
    """
    lag, quantity, fee_bps, leave_target = terms
    books = np.zeros((len(candidates), 4), np.int64)
    # Only pages that are written get mapped. NumPy would ask for huge ones, and clear 2 MB a column.
    fills = np.empty((5, len(close) if record else 0), np.int64)
    stride = BLOCK + 8  # rows a power of two apart would evict each other
    table, moves = np.empty(len(lines) * stride), np.zeros(BLOCK)
    signals, offsets = np.empty(2 * BLOCK // WORD, np.int64), np.empty(BLOCK + 4, np.int64)
    deciding = len(close) - lag  # the bars whose target can still fill
    for start in range(0, deciding, BLOCK):
        size, since = min(BLOCK, deciding - start), max(start, 1)
        now, then, moved = close[since:], close[since - 1 :], moves[since - start : size]
        for i in range(len(moved)):
            moved[i] = np.int32(now[i] - then[i])  # AVX2 can convert these to floats, but not int64
        for j in range(len(lines)):
            _advance(lines[j], high, low, close, moves[:size], start, table[j * stride :][:BLOCK])

        for j in range(len(candidates)):
            rule = candidates[j]
            a, b, c, d = rule.a * stride, rule.b * stride, rule.c * stride, rule.d * stride
            k, m, above, below = rule.k, rule.m, rule.high, rule.low
            for word in range(BLOCK // WORD):
                at = word * WORD
                signals[2 * word], signals[2 * word + 1] = _compare(table, a + at, b + at, k, above, below)
            if a != c or b != d or k != m:
                for word in range(BLOCK // WORD):
                    at = word * WORD
                    signals[2 * word + 1] = _compare(table, c + at, d + at, m, above, below)[1]

            count, fees, cash, target = books[j, 0], books[j, 1], books[j, 2], books[j, 3]
            # P01 starts flat, which is neither of its targets: any first signal turns it.
            long = int(target == 1 or (target != leave_target and _leaves_first(signals)))
            wanted = 1 if long else leave_target
            for i in range(_changes(signals, long, offsets)):
                bar, wanted = start + offsets[i] + lag, 1 + leave_target - wanted
                units, price = (wanted - target) * quantity, prices[np.uint64(bar)]
                scaled = np.uint64(abs(units) * price * fee_bps)
                odd = scaled // np.uint64(10_000) & np.uint64(1)
                fee = np.int64((scaled + np.uint64(4_999) + odd) // np.uint64(10_000))
                if record:
                    fills[0, count], fills[1, count] = bar, 1 if wanted == 1 else -1
                    fills[2, count], fills[3, count], fills[4, count] = abs(units), price, fee
                count, fees, cash, target = count + 1, fees + fee, cash - units * price, wanted
            books[j, 0], books[j, 1], books[j, 2], books[j, 3] = count, fees, cash, target
    return books, fills
