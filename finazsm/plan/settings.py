"""The limits under which a campaign runs, from the user's options and the BENCH_ variables."""

import os
import re
from dataclasses import replace
from typing import Any

from finazsm.errors import BadInput
from finazsm.plan.model import Settings

TIME_LIMIT_S = 600.0
MEM_LIMIT_BYTES = 8 << 30
QUIET_WAIT_S = {"warn": 1.0, "enforce": 30.0}


def _amount(text: str, pattern: str, units: dict[str, int], what: str, example: str) -> float:
    match = re.fullmatch(rf"(\d+\.?\d*) ?{pattern}", text.strip().lower())
    if not match or not float(match[1]):
        raise BadInput(f"{what} is {text!r}. Write it like {example}.")
    return float(match[1]) * units.get(match[2], 1)


def seconds(text: str, what: str) -> float:
    return _amount(text, "(s|m|min|h|)", {"m": 60, "min": 60, "h": 3600}, what, "90s, 20m or 2h")


def _cpuset(text: str) -> list[int]:
    if not re.fullmatch(r"\d{1,4}(-\d{1,4})?(,\d{1,4}(-\d{1,4})?)*", text := text.replace(" ", "")):
        raise BadInput(f"BENCH_CPUSET is {text!r}. Write it like 2, 0-3 or 0,2.")
    spans = [[int(end) for end in part.split("-")] for part in text.split(",")]
    return sorted({cpu for span in spans for cpu in range(min(span), max(span) + 1)})


def requested(quiet: str | None = None, time_limit: str | None = None) -> dict[str, Any]:
    """The fields of `Settings` that the user has set."""
    asked: dict[str, Any] = {}
    if quiet is not None:
        if quiet not in QUIET_WAIT_S:
            raise BadInput(f"quiet is {quiet!r}. Use warn or enforce.")
        asked["quiet"] = quiet
    if time_limit is not None:
        asked["time_limit_s"] = seconds(time_limit, "time_limit")
    if text := os.environ.get("BENCH_MEM_LIMIT"):
        units = {unit: 1024**power for power, unit in enumerate("kmgt", 1)}  # binary, as Docker reads them
        asked["mem_limit_bytes"] = int(_amount(text, "([kmgt]?)i?b?", units, "BENCH_MEM_LIMIT", "512m or 2g"))
    if text := os.environ.get("BENCH_CPUSET"):
        asked["cpuset"] = _cpuset(text)
    if text := os.environ.get("BENCH_CPUS"):
        if not re.fullmatch(r"[1-9]\d*(\.0*)?", text.strip()):
            raise BadInput(f"BENCH_CPUS is {text!r}. Give a whole number of cores, like 1 or 4.")
        asked["cpus"] = int(float(text))
    return asked


def settings(default_quiet: str, asked: dict[str, Any]) -> Settings:
    quiet = asked.get("quiet", default_quiet)
    defaults = Settings(quiet, QUIET_WAIT_S[quiet], TIME_LIMIT_S, MEM_LIMIT_BYTES, cpuset=None, cpus=None)
    return replace(defaults, **asked)
