"""finazsm regress adapter.py:run --base main --build 'cc -O2 -shared -fPIC -o libengine.so engine.c'"""

import ctypes
from pathlib import Path

import numpy as np

engine = ctypes.CDLL(Path(__file__).with_name("libengine.so"))  # beside this file, so each side has its own
array, number = np.ctypeslib.ndpointer(np.int64, flags="C"), ctypes.c_int64
engine.crossings.argtypes = array, number, number, number, array, array
engine.crossings.restype = number


def run(w):
    lag, prices = (1, w.open) if w.execution == "next_open" else (0, w.close)
    at, side = np.empty((2, len(prices)), np.int64)
    count = engine.crossings(w.close, len(prices) - lag, w.params["fast"], w.params["slow"], at, side)
    bar, side = at[:count] + lag, side[:count]
    quantity = abs(np.diff(side, prepend=0)) * w.quantity
    fee = np.rint(quantity * prices[bar] * float(w.fee_bps) / 10_000)
    return {"bar": bar, "side": side, "quantity": quantity, "price": prices[bar], "fee": fee}
