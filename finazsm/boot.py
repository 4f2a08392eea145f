"""Start one of finazsm's modules under any interpreter: `python -P boot.py MODULE [ARGUMENT...]`.

The package is loaded from where this file is. Putting its parent on the path instead would also
hand another environment this one's engines.
"""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

# Outside the guard below, because a spawned worker imports this file again and needs the package too.
spec = spec_from_file_location("finazsm", Path(__file__).with_name("__init__.py"))
if "finazsm" not in sys.modules and spec and spec.loader:
    sys.modules["finazsm"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["finazsm"])

if __name__ == "__main__":
    import_module(sys.argv[1]).main(*sys.argv[2:])
