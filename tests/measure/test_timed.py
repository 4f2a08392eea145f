"""Which calls fall inside the clock, for each cache mode."""

import pytest
from support import TERMS, listed

from finazsm.engines.protocol import CacheMode
from finazsm.engines.vectorta.pipeline import Pipeline
from finazsm.language.model import Strategy
from finazsm.market.bars import save
from finazsm.market.synthetic import synthetic
from finazsm.measure import timed
from finazsm.plan.work import Backtest, Sweep

BARS, RULE = synthetic(1000), Strategy.of("P01")
STEPS = ("convert", "backtest", "indicators", "signals", "simulate", "sweep", "checkpoint", "resume")


@pytest.mark.parametrize(
    ("mode", "prepared", "clocked"),
    [
        ("COLD_PROCESS_FULL", "", "convert:1000 backtest simulate"),
        ("OPT_FULL", "", "convert:1000 sweep"),
        ("WARM_DATA", "convert:1000", "backtest simulate"),
        ("WARM_FEATURES", "convert:1000 indicators", "signals simulate"),
        ("INTENT_REPLAY", "convert:1000 indicators signals", "simulate"),
        ("APPEND_CONTINUE", "convert:900 checkpoint", "resume:100 simulate"),
    ],
)
def test_the_harness_draws_the_boundary(mode, prepared, clocked, tmp_path):
    made = []

    def spy(name):
        def method(self, *arguments):
            self.calls.append(f"{name}:{len(arguments[-1])}" if name in ("convert", "resume") else name)
            return getattr(Pipeline, name)(self, *arguments)

        return method

    class Spy(type("Spied", (Pipeline,), {name: spy(name) for name in STEPS})):
        def __init__(self):
            self.calls = []
            made.append(self)
            super().__init__(TERMS)

        def reset_laps(self):
            self.prepared, self.calls = self.calls, []
            super().reset_laps()

    save(BARS, tmp_path / "bars")
    split = 900 * (mode == "APPEND_CONTINUE")
    work = Sweep(RULE, candidates=[RULE]) if mode == "OPT_FULL" else Backtest(RULE, split=split)
    result = timed.TimedWork(Spy, work, CacheMode(mode)).first(tmp_path / "bars", lambda: None)
    measured, *warmed = made
    assert (measured.prepared, measured.calls) == (prepared.split(), clocked.split())
    assert len(warmed) == 2 * bool(prepared)  # once to compile, and again just before the clock
    assert all("convert:1000" not in other.calls for other in warmed)
    if mode != "OPT_FULL":
        whole = listed(Pipeline(TERMS).backtest(BARS, RULE))["bar"]
        assert listed(result.output)["bar"] == [bar for bar in whole if bar >= split]
