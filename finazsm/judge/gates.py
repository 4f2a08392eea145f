"""The nine gates. A ratio is published only when all of them pass."""

from collections.abc import Sequence
from dataclasses import dataclass

from finazsm.judge.samples import Sample

PASS, FAIL = "PASS", "FAIL"


@dataclass(frozen=True)
class Gate:
    name: str
    otherwise: str  # what its failure means, in a few words
    must_be: str | None = None  # otherwise any value, so long as every sample has the same


GATES = (
    Gate("parity", "other results", must_be=PASS),
    Gate("data_hash", "other bars"),
    Gate("formula_version", "other trading rules"),
    Gate("candidates_hash", "other settings"),
    Gate("execution_contract", "another rule for fills"),
    Gate("capital_policy", "other sizes or fees"),
    Gate("cache_mode", "other work timed"),
    Gate("output_mode", "another kind of output"),
    Gate("host_fingerprint", "another machine or Python"),
)


@dataclass(frozen=True)
class Finding:
    gate: Gate
    passed: bool
    values: list[str | None]  # the distinct ones; None where a sample had none

    def __str__(self) -> str:
        return f"{self.gate.name}: {' against '.join(value or 'missing' for value in self.values)}"


def _one_kind_of_host(rows: Sequence[Sample]) -> bool:
    """Whether each round had one host, and the hosts differ only in the last part, which is their name."""
    hosts = {(row.round, row.host_fingerprint or "") for row in rows}
    kinds = {host.rpartition("|")[0] for _, host in hosts}
    return len(hosts) == len(dict(hosts)) and len(kinds) == 1 and all(kinds)


def apply(rows: Sequence[Sample], in_heats: bool = False) -> list[Finding]:
    """Judge every sample of both sides, warm-up rounds included.

    Heats are jobs of their own, which a cluster may send to several of its like nodes.
    """
    findings = []
    for gate in GATES:
        values = list(dict.fromkeys(row[gate.name] or None for row in rows))
        passed = len(values) == 1 and values[0] is not None and gate.must_be in (None, values[0])
        passed = passed or (in_heats and gate.name == "host_fingerprint" and _one_kind_of_host(rows))
        findings.append(Finding(gate, passed, values))
    return findings
