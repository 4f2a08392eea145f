"""Where the workflow's own files are: beside the package in a checkout, inside it in a wheel."""

from pathlib import Path

PACKAGE = Path(__file__).parent
WORKFLOW = PACKAGE / "workflow" if (PACKAGE / "workflow").is_dir() else PACKAGE.parent
STRATEGIES = WORKFLOW / "catalog" / "strategies"
DRILLS = WORKFLOW / "catalog" / "drills.toml"
CATALOG = WORKFLOW / "catalog" / "benchmark_plan.json"
PYTHON_OBJECT_FILE = "python_object.py"  # the adapter's file for a function that the Python API was given


def is_plan_file(name_or_file: str) -> bool:
    return name_or_file.lower().endswith(".json") or "/" in name_or_file
