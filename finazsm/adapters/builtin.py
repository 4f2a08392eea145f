"""The table of built-in adapters. Reading it imports no engine."""

from finazsm.adapters import fused, nautilus, vectorta
from finazsm.adapters.entry import SINGLE, Builtin, Kind
from finazsm.adapters.peers import backtesting_py, backtrader, ml4t, raptorbt, talib, vectorbt

PLAIN = {
    "ORACLE": Builtin(
        "plain:Oracle",
        "Oracle",
        "plain loops, 50 digits",
        kinds=(Kind.BACKTEST, Kind.INDICATOR),
    ),
    "CANONICAL": Builtin(
        "plain:Canonical",
        "Plain NumPy",
        "the contract's indicators in NumPy",
        SINGLE,
        (Kind.INDICATOR,),
    ),
}
ENGINES = (vectorta, fused, nautilus, vectorbt, backtrader, backtesting_py, raptorbt, ml4t, talib)
BUILTINS: dict[str, Builtin] = PLAIN | {name: row for one in ENGINES for name, row in one.ADAPTERS.items()}
