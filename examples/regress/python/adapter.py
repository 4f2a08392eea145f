"""finazsm regress adapter.py:run --base main"""

import crossover


def run(w):
    lag, prices = (1, w.open) if w.execution == "next_open" else (0, w.close)
    wanted = crossover.targets(w.close.tolist(), w.params["fast"], w.params["slow"])
    return crossover.trade(wanted, prices.tolist(), lag, w.quantity, w.fee_bps)
