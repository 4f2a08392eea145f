"""The nine gates. A ratio is published only when all of them pass."""

from collections.abc import Sequence
from dataclasses import dataclass

from finazsm.judge.samples import Sample

PASS, FAIL = "PASS", "FAIL"


@dataclass(frozen=True)
class Gate:
    name: str
    proves: str
    otherwise: str  # in a few words
    must_be: str | None = None  # otherwise any value, so long as every sample has the same


GATES = (
    Gate("parity", "every output was the expected one", "other results", must_be=PASS),
    Gate("data_hash", "both sides loaded the same bars", "other bars"),
    Gate("formula_version", "both follow the same version of the trading rules", "other trading rules"),
    Gate("candidates_hash", "both were given the same candidates", "other settings"),
    Gate("execution_contract", "both fill at the same moment", "another rule for fills"),
    Gate("capital_policy", "both trade the same size, for the same fee", "other sizes or fees"),
    Gate("cache_mode", "the same work was prepared, and the same timed", "other work timed"),
    Gate("output_mode", "both produced the same kind of output", "another kind of output"),
    Gate(
        "host_fingerprint",
        "both ran on one machine, under one version of Python",
        "another machine or Python",
    ),
)


@dataclass(frozen=True)
class Finding:
    gate: Gate
    passed: bool
    values: list[str | None]  # the distinct ones; None where a sample had none


def apply(rows: Sequence[Sample]) -> list[Finding]:
    """Judge every sample of both sides, warm-up rounds included."""
    findings = []
    for gate in GATES:
        values = list(dict.fromkeys(row[gate.name] or None for row in rows))
        passed = len(values) == 1 and values[0] is not None and gate.must_be in (None, values[0])
        findings.append(Finding(gate, passed, values))
    return findings
