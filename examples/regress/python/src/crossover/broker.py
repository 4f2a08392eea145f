def trade(wanted, prices, lag, units, fee_bps):
    """The fills that follow the targets, each `lag` bars later."""
    fills, held = {"bar": [], "side": [], "quantity": [], "price": [], "fee": []}, 0
    for bar, side in enumerate(wanted[: len(wanted) - lag], lag):
        if side != held:
            quantity, held = abs(side - held) * units, side
            fee = round(quantity * prices[bar] * fee_bps / 10_000)
            for name, value in zip(fills, (bar, side, quantity, prices[bar], fee), strict=True):
                fills[name].append(value)
    return fills
