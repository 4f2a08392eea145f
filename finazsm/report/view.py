"""The whole report, in order. Both templates walk this, so neither holds a sentence of its own."""

from dataclasses import dataclass, replace

from finazsm.judge.stats import FEWEST_ROUNDS, RELIABLE_P95
from finazsm.plan.scenarios import SCENARIOS, USUAL
from finazsm.plan.schedule import checked_candidates
from finazsm.plan.work import Sweep
from finazsm.report import answers, league, studies, tables
from finazsm.report.conditions import conditions, notices
from finazsm.report.document import Answer, Block, Figure, Section, Text
from finazsm.report.items import Item
from finazsm.report.phrases import count
from finazsm.report.results import Results
from finazsm.words import duration

OPENING_SENTENCES = 3
RATIOS = (
    "A ratio is the subject's time over the reference's, so above 1× the subject is slower. Its interval "
    "follows in brackets, and it is unresolved when that holds 1. "
    f"Under {FEWEST_ROUNDS} rounds there is no interval, and no verdict."
)
COLUMNS = (
    "A case has two lines: the subject's, then the reference's. "
    "Paired ratio: the median of the rounds' ratios, with its interval and that interval's true coverage. "
    f"Value: the ratio of the two medians. †: a P95 of fewer than {RELIABLE_P95} samples, and so unreliable."
)


@dataclass(frozen=True)
class Report:
    title: str
    summary: str
    notices: list[Text]
    sections: list[Section]


def _answer(results: Results, scenario: str, found: list[Item]) -> Answer:
    lost = [item.names["subject"] for item in found if item.withheld and item.case.timed]
    left = {
        f"Withheld, and no part of this answer ({', '.join(sorted(set(lost)))})": len(lost),
        "Contaminated": sum(e.published and e.noise == "contaminated" for e in found),
        "Quiet unknown": sum(e.published and e.noise == "quiet unknown" for e in found),
        "Not yet measured": sum(case.scenario == scenario for case in results.unfinished),
    }
    caveats = [f"{what}: {count(number, 'case')}." for what, number in left.items() if number]
    if codes := sorted({one.code for one in results.plan.declarations if one.scenario == scenario}):
        caveats.append(f"Declared: {', '.join(codes)}.")
    sentences = answers.answer(SCENARIOS[scenario], found) or ["No answer: no comparison has been published."]
    return Answer(SCENARIOS[scenario].question, sentences, " ".join(caveats))


def _opening(scenario: str, answer: Answer) -> Answer:
    more = len(answer.sentences) - OPENING_SENTENCES
    rest = f"{count(more, 'more finding')} under {scenario}. " if more > 0 else ""
    sentences = answer.sentences[:OPENING_SENTENCES]
    return Answer(answer.question, sentences, (rest + answer.caveat).strip(), scenario)


def _proof(found: list[Item]) -> list[Text]:
    """What parity means, where that is less than the oracle's word on everything."""
    said = []
    if own := sorted({item.case.work.name for item in found if not item.case.has_oracle}):
        said.append(f"There is no oracle for {', '.join(own)}: parity is the two sides against each other.")
    sizes = [e.candidates for e in found if e.case.has_oracle and isinstance(e.case.work, Sweep)]
    if largest := max(sizes, default=0):
        said.append(
            "In a sweep, parity means that the two sides agree on all candidates and on the best, and that "
            f"the oracle checks {len(checked_candidates(largest))} of them (all, in a smaller sweep)."
        )
    return [Text(text) for text in said]


def _scenario(scenario: str, answer: Answer, found: list[Item]) -> Section:
    blocks: list[Block] = [replace(answer, question=""), *_proof(found), *tables.case_tables(found)]
    if found and SCENARIOS[scenario].timed:
        blocks.append(Text(f"{COLUMNS} {SCENARIOS[scenario].note}".strip()))
    return Section(f"{scenario}: {answer.question}", blocks, scenario)


def report(results: Results, found: list[Item], figures: list[Figure]) -> Report:
    plan = results.plan
    asked = {case.scenario for case in plan.cases} | {one.scenario for one in plan.declarations}
    cases = {name: [e for e in found if e.case.scenario == name] for name in SCENARIOS if name in asked}
    said = {name: _answer(results, name, group) for name, group in cases.items()}
    opening = [_opening(name, said[name]) for name in sorted(said, key=lambda name: name != USUAL.id)]
    studied = [*studies.chunks(found), *studies.ledger(found), *studies.controls(found)]
    first: list[Block] = [Text(RATIOS), *opening[:1], *figures[:1], *opening[1:], *studied, *_proof(found)]
    standings: list[Block] = [league.table(one) for one in league.main_leagues(found)]
    sections = [
        Section("Answers", first + figures[1:], "answers"),
        Section("League", standings or [Text("No case has been timed.")], "league"),
        Section("Conditions", conditions(results), "conditions"),
        *(_scenario(name, said[name], group) for name, group in cases.items()),
        Section("Withheld", tables.withheld(found), "withheld"),
        Section("Attempts", tables.attempts(results), "attempts"),
        Section("Declarations", tables.declarations(plan), "declarations"),
    ]
    taken = sum(len(item.outcome.rows) for item in found)
    summary = (
        f"Plan {plan.name}: {count(len(found), 'case')} and "
        f"{count(taken, 'sample')} in {duration(results.elapsed_ns / 1e9)}. "
        f"{count(sum(e.published for e in found), 'ratio')} published, "
        f"{count(sum(e.withheld for e in found), 'case')} withheld, "
        f"{count(len(plan.declarations), 'declaration')}."
    )
    return Report(f"Campaign {results.id}", summary, notices(results), sections)
