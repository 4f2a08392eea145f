from itertools import combinations

from finazsm.report import race_words
from finazsm.report.standings import Pair, Standing, Standings


def race(*entrants):
    """Each is (engine, form, first result in s, further run in ms). Intervals reach 5 % either way."""
    rows = []
    for engine, form, first, each in sorted(entrants, key=lambda one: one[3]):
        names = engine + form, f"{engine} ({form})" if form else engine, engine, form
        rows.append(Standing(*names, engine == "FUSED", True, True, 2, "1", first * 1e9, each * 1e6))
    pairs = []
    for fast, slow in combinations(rows, 2):
        ratio = slow.repeat_ns / fast.repeat_ns
        verdict = "slower" if ratio > 1.05 else "unresolved"
        pairs.append(
            Pair(
                slow.adapter,
                fast.adapter,
                True,
                ratio,
                ratio / 1.05,
                ratio * 1.05,
                0.96,
                verdict,
                False,
                None,
            )
        )
    fastest = next((one.adapter for one in rows if not one.own), None)
    return Standings("", rows, pairs, fastest, fastest or rows[0].adapter, 9, 0, True)


def test_the_answer_names_the_crossover_and_never_our_own_engine():
    found = race(("FUSED", "", 0.1, 0.01), ("light", "", 1, 52), ("heavy", "", 3, 2), ("slow", "", 2, 900))
    assert (
        race_words.answer(found) == "For one backtest, light answers first. From about 40 runs, heavy does."
    )
    (_, before), (runs, after) = race_words.leaders(found)
    assert after.total_ns(runs) <= before.total_ns(runs) and after.total_ns(runs - 1) > before.total_ns(
        runs - 1
    )


def test_an_engine_counts_once_whichever_of_its_forms_leads():
    found = race(("a", "tuned", 2, 1), ("a", "usual", 1, 5), ("b", "", 3, 30))
    assert race_words.answer(found) == (
        "a answers first, for one backtest or for many: the next, b, takes 30 times as long a run."
    )
    assert race_words.proof(found).startswith("Both engines made the 2 fills")
    lines = race_words.table(found).lines
    assert [(line.cells[0], line.depth) for line in lines] == [("a", 0), ("tuned", 1), ("usual", 1), ("b", 0)]


def test_no_crossover_is_drawn_from_a_difference_that_is_not_shown():
    assert race_words.answer(race(("a", "", 1, 10.1), ("b", "", 2, 10))) == (
        "For one backtest, a answers first. Its further runs and those of b are too close to tell apart."
    )


def test_with_nothing_to_choose_between_it_says_so():
    assert race_words.answer(race(("FUSED", "", 1, 1))).startswith("Only finazsm's own engines ran.")
    assert race_words.answer(race(("FUSED", "", 1, 1), ("a", "", 2, 30))) == (
        "a takes 2.00 s for a first result, and 30.0 ms for each further run."
    )
