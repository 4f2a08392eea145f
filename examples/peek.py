"""A backtest whose signal is a bar early: finazsm lookahead peek.py:run --data GOOG.csv"""

import pandas as pd

import finazsm


@finazsm.engine
def run(prices):
    above = (prices.Close > prices.Close.rolling(30).mean()).shift(-1, fill_value=False)
    units = 100 * above.astype(int).diff().shift()  # traded at the next open
    fills = pd.DataFrame({"quantity": units, "price": prices.Open}).rename_axis("time").reset_index()
    return fills[fills.quantity.abs() > 0]
