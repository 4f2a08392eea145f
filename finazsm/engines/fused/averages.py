"""Writes the steps whose value follows from the one before: exponential averages, and the rsi."""

from finazsm.engines.fused.llvm_code import Code, Value
from finazsm.engines.fused.steps import WIDE, Step

#: A level that has decayed this far is dropped, before it becomes a denormal, which is slow.
DECAYED = 1e-250
#: Gains and losses this small are what is left after a long flat stretch, which changes no rsi.
STILL = 1e-200


def smooth(code: Code, kind: str, of_moves: bool, fetches: str | None) -> None:
    """An ema or rma of a row. With `of_moves` the row has a line's changes, and it is less that line.

    Either way, level = keep * level + weight * x. Two vectors of levels come from the one before them.
    That leaves the memory idle, so it `fetches` a column's next block meanwhile.
    """
    step, lanes = Step(code), code.lanes
    out, x = step.rows(2)
    period, begin = step.number(), step.whole()
    keep = (period - 1) / (period + 1 if kind == "ema" else period)
    weight = -keep if of_moves else 2 / (period + 1) if kind == "ema" else 1 / period
    settled = step.place(begin + period.whole() + lanes)
    with code.each(step.place(begin), settled) as i:
        seen = (step.start + i - begin).floated()
        # Until it is defined, the row holds the sum that seeds it.
        opening, later = (0.0, out[i - 1] - seen * x[i]) if of_moves else (x[i], out[i - 1] + x[i])
        total = seen.equals(0).pick(opening, later)
        seeded = seen.equals(period - 1).pick(total / period, total)
        out[i] = (seen < period).pick(seeded, keep * out[i - 1] + weight * x[i])

    def fused(a: Value, b: Value, c: Value) -> Value:
        return code.intrinsic("fmuladd", a, b, c)

    def pairs(at: Value) -> Value:
        return fused(weight * keep, x[at - 1, lanes], weight * x[at, lanes])

    def news(at: Value) -> Value:
        """What a bar and those just before it add to the level of a vector ago. Each pass doubles them."""
        found = pairs(at)
        for bars, before in latest.items():
            earlier = before().shuffled(range(lanes - bars, 2 * lanes - bars), found)
            before.set(found)
            found = fused(powers[bars], earlier, found)
        return found

    powers = {1: keep}
    for bars in (1, 2, 4, 8):
        powers[2 * bars] = powers[bars] * powers[bars]
    last, column = out[settled - lanes, lanes], step.column(fetches) if fetches else None
    levels = code.variable((abs(last) < DECAYED).pick(0, last))
    latest = {bars: code.variable(0.0, lanes) for bars in (2, 4) if bars < lanes}
    news(settled - lanes)
    with code.each(settled, step.count, 2 * lanes) as i:
        if column:
            for line in range(0, 2 * lanes, WIDE):
                code.prefetch(column, step.count + i + line)
        first, second = news(i), news(i + lanes)
        out[i] = fused(powers[lanes], levels(), first)
        levels.set(fused(powers[2 * lanes], levels(), fused(powers[lanes], first, second)))
        out[i + lanes] = levels()


def strength(code: Code) -> None:
    """The rsi, from the averages of the gains and of the losses."""
    step = Step(code)
    out, gains, losses = step.rows(3)
    period, first = step.number(), step.whole()
    least = code.variable(1.0, WIDE)
    with code.each(step.place(first), step.count, WIDE) as i:
        total = gains[i, WIDE] + losses[i, WIDE]
        out[i] = 100 * gains[i, WIDE] / total
        least.set(total.min(least()))
    with code.when(least().folded(Value.min) < STILL), code.each(step.place(first), step.count) as i:
        held = ((step.start + i).equals(first) | period.equals(1)).pick(50, out[i - 1])
        out[i] = (gains[i] + losses[i] < STILL).pick(held, out[i])
