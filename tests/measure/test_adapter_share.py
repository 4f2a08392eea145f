"""Planted shares. Each part adds up its own CPU time, so that the truth holds on a busy machine too."""

import signal
from collections import Counter
from time import process_time
from types import FunctionType

import numpy as np
import pydantic_core
import pytest

from finazsm.measure.adapter_share import adapter_share

NUMBERS = np.random.default_rng(1729).random(1 << 20)
JSON = pydantic_core.to_json(NUMBERS[:200_000].tolist())
Session = type("Session", (list,), {"__module__": "builtins", "count": list.count})
DRIVER = type("Driver", (Session,), {"__module__": "finazsm.engines"})(NUMBERS[:200_000].tolist())
TOLERANCE = 0.1  # over 4 standard errors of 600 samples


def in_module(name, function):
    return FunctionType(function.__code__, globals() | {"__name__": name})


def spin(seconds):
    until = process_time() + seconds
    while process_time() < until:
        sum(range(100))


def sort(seconds):
    np.sort(NUMBERS[: int(seconds * 1e8)])


def parse(seconds):
    pydantic_core.from_json(JSON)  # compiled, and neither ours nor one of the libraries


def step(seconds):
    DRIVER.count(-1)


def call(function, *arguments):
    return function(*arguments)


def ours(function):
    return in_module("finazsm.engines.some_adapter", function)


def theirs(function):
    return in_module("some_engine.core", function)


def found_and_planted(our_part, our_s, their_part, their_s):
    spent = Counter()

    def run():
        for whose, part, seconds in (("ours", our_part, our_s), ("theirs", their_part, their_s)):
            began = process_time()
            part(seconds)
            spent[whose] += process_time() - began

    return adapter_share(lambda: run), spent["ours"] / spent.total()


@pytest.mark.parametrize(("our_s", "their_s"), [(0.0001, 0.0009), (0.002, 0.002), (0.09, 0.01)])
def test_it_finds_a_planted_share_whether_the_parts_are_short_or_long(our_s, their_s):
    found, planted = found_and_planted(ours(spin), our_s, theirs(spin), their_s)
    assert found == pytest.approx(planted, abs=TOLERANCE)


def test_a_strategy_that_the_engine_calls_back_is_ours_and_the_engine_that_we_call_is_not():
    def back(seconds):
        theirs(call)(ours(spin), seconds)

    def forth(seconds):
        ours(call)(theirs(spin), seconds)

    found, planted = found_and_planted(back, 0.001, forth, 0.003)
    assert found == pytest.approx(planted, abs=TOLERANCE)


@pytest.mark.parametrize(("our_part", "their_part"), [(sort, spin), (spin, sort)])
def test_a_long_call_to_numpy_counts_whole_for_its_caller(our_part, their_part):
    found, planted = found_and_planted(ours(our_part), 0.005, theirs(their_part), 0.005)
    assert found == pytest.approx(planted, abs=TOLERANCE)


def test_an_engines_compiled_function_is_not_ours_though_it_has_no_frame():
    found, planted = found_and_planted(ours(spin), 0.002, ours(parse), 0)
    assert found == pytest.approx(planted, abs=TOLERANCE)


def test_nor_is_a_method_that_we_inherit_from_an_extensions_class_that_names_no_module():
    found, planted = found_and_planted(ours(spin), 0.002, ours(step), 0)
    assert found == pytest.approx(planted, abs=TOLERANCE)


def test_preparing_is_left_out():
    def prepare():
        ours(spin)(0.02)
        return lambda: theirs(spin)(0.02)

    assert adapter_share(prepare, 0.1) < TOLERANCE


def test_a_run_that_raises_leaves_no_timer_or_handler_behind():
    before = signal.getsignal(signal.SIGALRM)
    with pytest.raises(ZeroDivisionError):
        adapter_share(lambda: lambda: 1 / 0)
    assert (signal.getsignal(signal.SIGALRM), signal.getitimer(signal.ITIMER_REAL)) == (before, (0, 0))
