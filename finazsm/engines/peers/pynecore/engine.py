"""Imports PyneCore so that it leaves the rest of the process alone, and makes its runner."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from pynecore.core import import_hook

SCRIPT = Path(__file__).with_name("strategy_script.py")


class _OnlyPyneCode(import_hook.PyneImportHook):
    """PyneCore's hook takes every import, and prefers a source file to the compiled module beside it.

    That would slow another engine in this process. So this one leaves to Python what is not PyneCore's.
    """

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = super().find_spec(fullname, path, target)
        if spec is None or fullname.partition(".")[0] == "pynecore":
            return spec
        return spec if import_hook.source_starts_with_pyne(Path(spec.origin).read_bytes()) else None


sys.meta_path[:] = [
    _OnlyPyneCode() if type(one) is import_hook.PyneImportHook else one for one in sys.meta_path
]
os.environ["PYNE_SAVE_SCRIPT_TOML"] = "0"  # or each run writes its settings beside the script

from pynecore.core.script_runner import ScriptRunner, import_script  # noqa: E402
from pynecore.core.syminfo import SymInfo  # noqa: E402

import_script(SCRIPT)  # which rewrites it, and caches the bytecode, before any clock starts

#: Its prices are ticks and its contracts are lots. No order depends on the period or the hours.
SYMBOL = SymInfo(
    prefix="FINAZSM",
    description="",
    ticker="ASSET",
    currency="USD",
    period="1",
    type="crypto",
    mintick=1.0,
    pricescale=1,
    pointvalue=1.0,
    mincontract=1.0,
    opening_hours=[],
    session_starts=[],
    session_ends=[],
)


def runner_for(candles: Sequence[Any], on_close: bool) -> Any:
    """It imports the script anew, and so has a new broker. PyneCore can run only one at a time."""
    settings = {"process_orders_on_close": on_close}
    return ScriptRunner(
        SCRIPT, candles, SYMBOL, settings=settings, lossless_prices=True, lossless_volume=True
    )
