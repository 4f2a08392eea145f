"""Adapters that exist to be measured against."""

from dataclasses import replace
from typing import Any

import finazsm


def plain_pass(workload: finazsm.Workload) -> Any:
    """Reads the closes and the opens once. It fails parity, but keeps its time."""
    total = workload.close.sum() + workload.open.sum()
    return {"bar": [0], "side": [1], "quantity": [1], "price": [total], "fee": [0]}


def once(workload: finazsm.Workload) -> Any:
    return finazsm.run("ORACLE", workload)


def a_fifth_more(workload: finazsm.Workload) -> Any:
    columns = "timestamp", "open", "high", "low", "close", "volume"
    once(replace(workload, **{name: getattr(workload, name)[: len(workload.close) // 5] for name in columns}))
    return once(workload)
