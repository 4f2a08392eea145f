"""Which rule an adapter's engine follows on each drill."""

import json
from dataclasses import dataclass
from decimal import Decimal

from finazsm.engines import capabilities, environment, registry
from finazsm.engines.description import Kind
from finazsm.engines.protocol import Adapter, as_fills
from finazsm.engines.reference_engines import Oracle
from finazsm.errors import BadInput
from finazsm.language.conformance_drills import DECIMALS, Drill, as_bars, drills
from finazsm.language.model import Strategy
from finazsm.trading.contract import BothLevels, Terms

TERMS = Terms()


@dataclass(frozen=True)
class Finding:
    name: str
    question: str
    ran: bool
    rule: str  # what the engine did in words, or why it did not run
    contract: str  # what the rules ask for
    fills: list[str]  # each bar: units @ price
    agrees_under: list[str]  # the values of both_levels under which these are the oracle's fills
    raised: bool = False  # then `rule` is the error, and the drill shows no rule


def _fills(adapter: type[Adapter], drill: Drill, strategy: Strategy) -> list[str]:
    engine = adapter(TERMS).expecting(strategy)
    fills = as_fills(engine.backtest(engine.convert(as_bars(drill.bars)), strategy))
    rows = zip(
        fills["bar"].tolist(),
        (fills["side"] * fills["quantity"]).tolist(),
        fills["price"].tolist(),
        strict=True,
    )
    return [
        f"{bar}: {units:+} @ {Decimal(price).scaleb(-DECIMALS).normalize():f}" for bar, units, price in rows
    ]


def _finding(drill: Drill, answer: list[str] | dict[str, str]) -> Finding:
    about, contract = (drill.name, drill.question), drill.contract
    if isinstance(answer, dict):
        raised = "raised" in answer
        return Finding(*about, raised, answer["raised" if raised else "declared"], contract, [], [], raised)
    expected = {rule: _fills(Oracle, drill, drill.strategy.under(rule)) for rule in BothLevels}
    entered = drill.whole or answer[:1] == expected[BothLevels.STOP_FIRST][:1]
    rule = drill.answers.get("; ".join(answer[not drill.whole :])) if entered else None
    unknown = f"No rule that we know of. Its fills (bar: units @ price) are {'; '.join(answer) or 'none'}"
    agrees = [str(name) for name, fills in expected.items() if fills == answer]
    return Finding(*about, True, rule or unknown, contract, answer, agrees)


def check_runs_backtests(adapter: str) -> None:
    if Kind.BACKTEST not in environment.abilities(adapter).kinds:
        raise BadInput(f"{adapter} runs no backtests. `finazsm adapters` lists those that do.")


def conform(adapter: str) -> list[Finding]:
    check_runs_backtests(adapter)
    return findings_of(adapter, environment.ask(adapter, __name__, "run the drills")["answers"])


def findings_of(adapter: str, given: list[list[str] | dict[str, str]]) -> list[Finding]:
    """From what `answers` gave."""
    findings = [_finding(drill, answer) for drill, answer in zip(drills(), given, strict=True)]
    ran = [finding for finding in findings if finding.ran]
    if ran and all(finding.raised for finding in ran):
        raise BadInput(
            f"{adapter} finished no drill, so its rules are unknown. {ran[0].rule.rstrip('.')}. "
            "Each drill is a strategy file, so the adapter must follow the one that it is given, "
            "as a function can with finazsm.signals(w)."
        )
    return findings


def followed(findings: list[Finding]) -> list[str]:
    """The values of both_levels under which every drill that ran gave the oracle's fills."""
    ran = [finding for finding in findings if finding.ran]
    return [rule for rule in BothLevels if ran and all(rule in finding.agrees_under for finding in ran)]


def answers(
    name: str, adapter: type[Adapter], tries: frozenset[str] = frozenset()
) -> list[list[str] | dict[str, str]]:
    """For each drill, the adapter's fills in this process, or why it has none.

    A drill that has one of the features in `tries` is run even if the adapter skips such work.
    """
    found: list[list[str] | dict[str, str]] = []
    for drill in drills():
        needed = capabilities.features(drill.strategy, TERMS.execution)
        try:
            reason = None if needed & tries else registry.capabilities_of(name, adapter).refusal(needed)
            found.append({"declared": reason} if reason else _fills(adapter, drill, drill.strategy))
        except Exception as error:
            found.append({"raised": f"It raised {type(error).__name__}: {str(error)[:200]}"})
    return found


def main(name: str) -> None:
    """The other end of `conform`, under the adapter's own interpreter."""
    print(f"\n{json.dumps({'answers': answers(name, registry.load(name))})}")
