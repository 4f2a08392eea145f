def ema(prices, period):
    line, level = [], 0.0
    for count, price in enumerate(prices, 1):
        level += (price - level) * (1 / count if count <= period else 2 / (period + 1))
        line.append(level)
    return line


def targets(closes, fast, slow):
    """The side to hold after each bar."""
    wanted, side = [], 0
    for bar, (a, b) in enumerate(zip(ema(closes, fast), ema(closes, slow), strict=True)):
        if bar >= slow - 1 and abs(a - b) > 1e-6:
            side = 1 if a > b else -1
        wanted.append(side)
    return wanted
