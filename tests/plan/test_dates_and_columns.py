"""What a strategy decides about its bars: their dates, their other columns and their synthetic kind."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from driving import write_bars

from finazsm.campaign import upgrade
from finazsm.errors import BadInput
from finazsm.market.synthetic import listed, synthetic
from finazsm.plan.universe import Universe
from finazsm.report.render import render
from finazsm.report.results import Results

CROSS = '[rules]\nlong = "close > sma(close, 3)"\n'
SHARED = f'dates = "shared"\n{CROSS}'
SIGNAL = "[rules]\nlong = 'column(\"signal\") > 0'\n"


@pytest.fixture
def entry(tmp_path):
    def entry(*texts, **fields):
        files = [tmp_path / f"s{len(text)}.toml" for text in texts]
        for file, text in zip(files, texts, strict=True):
            file.write_text(text)
        usual = {"subjects": ["ORACLE"], "reference": "ORACLE", "strategies": list(map(str, files))}
        return usual | fields

    return entry


@pytest.fixture
def data(tmp_path):
    """A is listed ten bars after B, has a finer tick, and has a column `signal`."""
    write_bars(tmp_path / "data" / "B.csv", synthetic(30))
    write_bars(late := tmp_path / "data" / "A.csv", replace(synthetic(40, 2)[10:], decimals=3))
    pd.read_csv(late).assign(signal=np.arange(30), notes="text").to_csv(late, index=False)
    return tmp_path / "data"


def stored(plan):
    """Each slice's bars, as a resumed campaign makes them again."""
    again = upgrade.plan(json.loads(plan.to_json()))
    universe = Universe.of(again)
    made = {name: universe.bars(part) for name, part in again.slices.items()}
    assert [bars.data_hash() for bars in made.values()] == [part.data_hash for part in plan.slices.values()]
    assert [universe.source(source.symbol) for source in plan.sources] == plan.sources
    return list(made.values())


def test_assets_keep_their_own_dates_at_one_tick_unless_the_file_shares_them(plan_of, entry, data):
    plan = plan_of(entry(CROSS, SHARED, portfolio=True), data=data)
    shared, own = plan.slices.values()
    assert (own.bars, own.own_dates, own.left_out) == (40, True, {})
    assert (shared.bars, shared.own_dates, shared.left_out) == (20, False, {"A": 10, "B": 10})
    report = render(Results("mine-1", plan, [], plan.cases, {}, 0))["report.md"].decode()
    assert "with 20 bars at other times left out (A 10, B 10)" in report
    aligned, whole = stored(plan)
    assert [list(map(len, bars.assets)) for bars in (aligned, whole)] == [[20, 20], [30, 30]]
    assert whole.assets[1].close.tolist() == (synthetic(30).close * 10).tolist()


def test_a_slice_that_an_earlier_release_stored_is_made_again_on_shared_dates(plan_of, entry, data):
    raw = json.loads(plan_of(entry(SHARED, portfolio=True), data=data).to_json())
    for part in raw["slices"].values():
        del part["own_dates"], part["columns"]
    assert stored(upgrade.plan(raw))[0].shares_dates


def test_an_engine_that_needs_shared_dates_is_skipped_with_a_remedy_that_works(
    plan_of, entry, data, tmp_path
):
    (tmp_path / "mine.py").write_text("def run(w): ...\nrun.capabilities = ['portfolio']")
    plan = plan_of(entry(CROSS, SHARED, subjects=[f"{tmp_path}/mine.py:run"], portfolio=True), data=data)
    assert {case.bars for case in plan.cases} == {20}
    (skip,) = plan.declarations
    assert '"own_dates"' in skip.reason and 'dates = "shared"' in skip.reason


def test_assets_with_no_time_in_common_run_only_on_their_own_dates(plan_of, entry, tmp_path):
    write_bars(tmp_path / "data" / "A.csv", synthetic(20)[:10])
    write_bars(tmp_path / "data" / "B.csv", synthetic(20)[10:])
    assert plan_of(entry(CROSS, portfolio=True), data=tmp_path / "data").cases[0].bars == 20
    with pytest.raises(BadInput, match="No timestamp is in every asset"):
        plan_of(entry(SHARED, portfolio=True), data=tmp_path / "data")


def test_only_the_strategy_that_names_a_column_gets_it(plan_of, entry, data):
    plan = plan_of(entry(CROSS, SIGNAL), data=data, symbol="A")
    assert [list(bars.columns) for bars in stored(plan)] == [[], ["signal"]]
    (without,) = plan_of(entry(CROSS), data=data, symbol="A").slices.values()
    assert plan.slices[without.id] == without
    with pytest.raises(BadInput, match=r"rules\.long, character \d+: .*B\.csv has no column 'signal'"):
        plan_of(entry(SIGNAL, portfolio=True), data=data)


def test_a_portfolio_takes_the_symbols_that_its_strategy_names_and_refuses_an_unknown_one(
    plan_of, entry, data
):
    text = "[rules]\nlong = 'close > of(\"B\", close)'"
    (part,) = plan_of(entry(text, portfolio=True, assets=1), data=data).slices.values()
    assert part.assets == ["B"]
    with pytest.raises(BadInput, match="SPY"):
        plan_of(entry(text.replace("B", "SPY"), portfolio=True), data=data)


def test_a_strategy_that_reads_the_calendar_gets_synthetic_bars_to_suit(plan_of, entry):
    plan = plan_of(
        entry(strategies=["faber", "opening-range", "turtle"]),
        entry(strategies=["momentum-rotation"], portfolio=True, bars=[300]),
        entry(strategies=["faber"], synthetic="walk", bars=[7]),
        entry(strategies=["faber"], bars=[10**6]),
    )
    assert {(case.work.name, case.dataset, case.bars) for case in plan.cases} == {
        ("faber", "DAILY00", 5_000),
        ("faber", "SYNTH00", 7),
        ("opening-range", "SESSIONS00", 100_000),
        ("turtle", "SYNTH00", 100_000),
        ("momentum-rotation", "10 assets", 300),
    }
    assert "2262" in plan.declarations[0].reason
    (rotation,) = (bars for bars in stored(plan) if bars.symbols)
    assert rotation.assets[4].data_hash() == listed(4, 300).data_hash()


def test_a_strategy_that_reads_the_next_stamp_is_not_continued(plan_of, entry, tmp_path):
    lines = [
        "modes = {'WARM_DATA', 'APPEND_CONTINUE'}",
        "capabilities = ['calendar', 'shares']",
        "def backtest(): ...",
    ]
    (tmp_path / "mine.py").write_text("\n    ".join(["import finazsm\nclass Mine(finazsm.Adapter):", *lines]))
    sides = {"subjects": [f"{tmp_path}/mine.py:Mine"], "reference": f"{tmp_path}/mine.py:Mine"}
    plan = plan_of(entry(strategies=["faber"], scenario="B04", bars=[110], fractions=[1], **sides))
    assert {case.arm for case in plan.cases} == {"window", "reset_flat"}
    assert "faber cannot be continued: `on`" in plan.declarations[0].reason
