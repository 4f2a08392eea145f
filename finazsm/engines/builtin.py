"""The table of built-in adapters. Reading it imports no engine."""

from finazsm.engines import fused, vectorta
from finazsm.engines.entry import SINGLE, Builtin, Kind
from finazsm.engines.peers import backtesting_py, backtrader, ml4t, nautilus, raptorbt, talib, vectorbt

PLAIN = {
    "ORACLE": Builtin(
        "reference_engines:Oracle",
        "Oracle",
        "plain loops, 50 digits",
        kinds=(Kind.BACKTEST, Kind.INDICATOR),
    ),
    "CANONICAL": Builtin(
        "reference_engines:Canonical",
        "Plain NumPy",
        "the contract's indicators in NumPy",
        SINGLE,
        (Kind.INDICATOR,),
    ),
}
ENGINES = (vectorta, fused, nautilus, vectorbt, backtrader, backtesting_py, raptorbt, ml4t, talib)
BUILTINS: dict[str, Builtin] = PLAIN | {name: row for one in ENGINES for name, row in one.ADAPTERS.items()}
