"""backtesting.py."""

from finazsm.adapters.entry import SINGLE as SINGLE
from finazsm.adapters.entry import STAGED as STAGED
from finazsm.adapters.entry import Builtin
from finazsm.adapters.entry import Kind as Kind
from finazsm.trading.contract import BothLevels

ADAPTERS: dict[str, Builtin] = {
    "BACKTESTING_PY": Builtin(
        "peers.backtesting_py.adapter:BacktestingPy",
        "backtesting.py",
        "backtesting.py",
        needs="backtesting",
        package="backtesting",
        aliases=("backtesting",),
        both_levels=BothLevels.STOP_FIRST,
        races=True,
    )
}
