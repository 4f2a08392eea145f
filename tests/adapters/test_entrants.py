"""`finazsm.signals` and `finazsm.OrderManager`: the guides' engines against the oracle, and the guards."""

import re
from dataclasses import fields, replace
from functools import cache

import numpy as np
import pytest
from generated import available, random_orders, random_rules, rough_bars, settled
from generated_features import FEATURES, dated_portfolio, feature_case
from report.made_up import MS, campaign, case, measured, race
from support import QUICK, ROOT, TERMS, columns_of, listed, strategy_of

import finazsm
from finazsm.engines import capabilities
from finazsm.engines.caveats import from_shared_code
from finazsm.engines.function_adapter import from_function
from finazsm.engines.protocol import CacheMode, WrongShape, as_fills
from finazsm.engines.reference_engines import Oracle
from finazsm.engines.registry import load
from finazsm.market.bars import save
from finazsm.measure.timed import TimedWork
from finazsm.plan.work import Backtest
from finazsm.report.render import render
from finazsm.runtime import shared_code
from finazsm.trading.contract import BothLevels, Execution, Terms

BARS = rough_bars(1)
FLIPS = '[rules]\nlong = "close > open"\nshort = "close < open"\n'


def example(page, containing):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    (found,) = (text for text in blocks if containing in text)
    return found


def adapter_of(page, containing):
    exec(example(page, containing), scope := {})
    return scope.get("Mine") or from_function(scope["run"])


@cache
def every_case(seeds):
    cases = [feature_case(feature, seed) for feature in FEATURES for seed in range(seeds)]
    cases += [(rough_bars(n), random_orders(n), list(Execution)[n // 28]) for n in range(0, 56, 10 // seeds)]
    cases += [(rough_bars(n), random_rules(n), list(Execution)[n % 2]) for n in range(seeds)]
    return [one for one in cases if settled(*one)]


@pytest.fixture
def cases(request):
    return every_case(10 if request.config.getoption("--thorough") else 3)


def agreeing(adapter, cases):
    """Assert the oracle's fills on all that it lists, and return how many of those cases traded."""
    can, traded = capabilities.of_user_adapter("it", adapter.capabilities), 0
    for data, strategy, execution in cases:
        shape = {"portfolio": bool(data.symbols), "own_dates": not data.shares_dates}
        if not can.refusal(capabilities.features(strategy, execution, **shape)):
            terms = strategy.terms(Terms(Execution(execution)))
            expected = listed(Oracle(terms).backtest(data, strategy.under(BothLevels.STOP_FIRST)))
            found = listed(as_fills(adapter(terms).backtest(data, strategy), data.symbols))
            assert found == expected, f"{execution}\n{strategy.defined.text}"
            traded += bool(expected["bar"])
    return traded


def test_the_guides_function_on_signals_gives_the_oracles_fills(cases):
    classics = [(BARS, strategy, execution) for strategy in QUICK for execution in Execution]
    assert agreeing(adapter_of("guides/add-your-engine.md", "finazsm.signals"), cases + classics) >= 20


def test_the_guides_class_on_the_order_manager_gives_the_oracles_fills(cases):
    assert agreeing(adapter_of("reference/adapters.md", "finazsm.OrderManager"), cases) >= 30


@pytest.mark.engine
@pytest.mark.filterwarnings("ignore:::pybroker", "ignore:::websockets")
def test_the_guides_pybroker_gives_the_oracles_fills(cases):
    pytest.importorskip("pybroker")
    at_open = [(data, strategy, "next_open") for data, strategy, _ in cases]
    assert agreeing(adapter_of("guides/add-your-engine.md", "pybroker"), at_open) >= 20


def whole_engine(w):
    """It does no more with the orders than docs/reference/adapters.md says."""
    manager, assets = finazsm.OrderManager(w), list((w.assets or {"": w}).values())
    times = np.unique(np.concatenate([one.timestamp for one in assets]))
    held, resting = [0] * len(assets), {}

    def fill(asset, units, price):
        held[asset] += units
        manager.filled(bar, asset, units, price)

    def at_market(prices):
        for asset, order in resting.items():
            if order.units and asset in rows:
                fill(asset, order.units, getattr(assets[asset], prices)[rows[asset]])
                resting[asset] = order._replace(units=0)

    for bar, time in enumerate(times):
        rows = {n: one.timestamp.searchsorted(time) for n, one in enumerate(assets) if time in one.timestamp}
        resting |= {order.asset: order for order in manager.at_open(bar)}
        at_market("open")
        for asset in rows.keys() & resting.keys():
            order, own, row, units = resting[asset], assets[asset], rows[asset], held[asset]
            levels = [(order.stop, units > 0, -units), (order.target, units < 0, -units)]
            levels += [(e.level, (e.type == "stop") == (e.units < 0), e.units) for e in order.entries]
            for level, falls, size in levels:
                if level and (own.low[row] <= level if falls else own.high[row] >= level):
                    fill(asset, size, (min if falls else max)(own.open[row], level))
                    del resting[asset]
                    break
        resting |= {order.asset: order for order in manager.at_close(bar)}
        if w.execution == "same_close":
            at_market("close")
    return manager.fills()


whole_engine.capabilities = list(capabilities.USER_CAPABILITIES)


def test_the_order_manager_serves_every_feature(cases):
    assert agreeing(from_function(whole_engine), cases) >= 0.8 * len(cases)


def test_a_place_is_taken_by_an_order_that_waits_for_its_assets_next_bar():
    strategy = strategy_of(f"{FLIPS}exit_long = 'volume > 50'\n[size]\nmax_positions = 1")
    own_dates = [(dated_portfolio(seed, own_dates=True), strategy, "next_open") for seed in range(12)]
    assert agreeing(from_function(whole_engine), own_dates) == 12


def signals_of(text, bars=BARS):
    return finazsm.signals(finazsm.Workload(**columns_of(bars), strategy="mine", source=text))[0]


def test_levels_and_sizes_are_rounded_by_the_rules_and_are_0_before_the_first_decision():
    found = signals_of(
        '[rules]\nlong = "sma(close, 3) > 0"\nshort = "close < 0"\n'
        '[entries]\nlong_limit = "low - tick / 2"\nshort_limit = "high + tick / 2"\n'
        '[exits]\nstop = "(high - low) / 2"\ntarget_price = "close + tick / 2 if volume > 50 else None"\n'
        '[size]\nunits = "volume / 4 - 2"\nlot = 0.5\nresize = "volume > 20"'
    )
    loud, decides = BARS.volume > 50, np.arange(len(BARS)) >= 2
    expected = {
        "long": 1,
        "short": 0,
        "exit_long": 0,
        "resize": BARS.volume > 20,
        "long_limit": BARS.low - 1,
        "short_limit": BARS.high + 1,
        "stop": np.maximum((BARS.high - BARS.low) // 2, 1),
        "units": np.maximum(BARS.volume // 2 - 4, 0),
    }
    for name, values in expected.items():
        assert np.array_equal(getattr(found, name), values * decides), name
    assert np.array_equal(found.target_price[1], (BARS.close + 1) * loud * decides)
    assert np.array_equal(found.target_price[-1], BARS.close * loud * decides)
    assert found.target is found.stop_price is found.long_stop is found.equity_share is found.trail is None


def test_stops_round_away_from_the_position_and_stop_entries_away_from_the_price():
    found = signals_of(
        f'{FLIPS}[entries]\nlong_stop = "close + tick / 2"\nshort_stop = "close + tick / 2"\n'
        '[exits]\nstop_price = "close + tick / 2"\n[size]\ncash = 50\nequity_share = "volume / 100 - 0.2"'
    )
    assert np.array_equal([found.stop_price[1], found.short_stop], [BARS.close] * 2)
    assert np.array_equal([found.stop_price[-1], found.long_stop], [BARS.close + 1] * 2)
    assert np.allclose(found.equity_share, np.maximum(BARS.volume / 100 - 0.2, 0))
    assert (found.cash, found.units) == (5000, None)


@pytest.mark.filterwarnings("error")
def test_no_call_shares_an_array_with_another_or_with_the_bars(cases):
    for data, strategy, _ in cases:
        if not strategy.program(2).reads_state:
            workload = finazsm.Workload.of(data, strategy, TERMS)
            both = [finazsm.signals(workload)[-1] for _ in range(2)]
            values = [getattr(one, field.name) for one in both for field in fields(one)]
            arrays = [one for one in values if isinstance(one, np.ndarray)] + [data.assets[-1].volume]
            assert {len(one) for one in arrays} == {len(data.assets[-1])}
            assert not any(np.shares_memory(a, b) for n, a in enumerate(arrays) for b in arrays[:n])


def test_a_changed_workload_gives_its_own_signals():
    workload = finazsm.Workload.of(BARS, QUICK[0], TERMS)
    changed = finazsm.signals(replace(workload, params={"fast": 3, "slow": 9}))[0]
    direct = finazsm.signals(finazsm.Workload.of(BARS, QUICK[0].tuned({"fast": 3, "slow": 9}), TERMS))[0]
    assert changed.long.tolist() == direct.long.tolist() != finazsm.signals(workload)[0].long.tolist()


@pytest.mark.parametrize("asked", ["signals", "OrderManager"])
@pytest.mark.parametrize(("method", "mode"), [("convert", "WARM_DATA"), ("indicators", "WARM_FEATURES")])
def test_neither_can_be_had_before_the_clock_starts(asked, method, mode, tmp_path):
    def early(self, bars, *_):
        getattr(finazsm, asked)(finazsm.Workload.of(bars, QUICK[0], self.terms))

    save(BARS, tmp_path / "bars")
    adapter = type("Early", (finazsm.Adapter,), {method: early})
    with pytest.raises(finazsm.BadInput, match=rf"finazsm.{asked} was called in {method}\(\)"):
        TimedWork(lambda: adapter(TERMS), Backtest(QUICK[0]), CacheMode(mode)).first(tmp_path / "bars", list)
    early(adapter(TERMS), BARS)


def test_each_mistake_is_refused_with_its_remedy():
    with pytest.raises(finazsm.BadInput, match=r"reads the trade's state.*finazsm\.OrderManager"):
        signals_of(f'{FLIPS}exit_long = "bars_held > 2"')
    with pytest.raises(finazsm.BadInput, match=r"not a Bars.*Workload\.of"):
        finazsm.signals(BARS)
    with pytest.raises(finazsm.BadInput, match=r"not a dict. Have convert"):
        finazsm.Workload.of({}, QUICK[0], TERMS)
    by_cash = strategy_of('[rules]\nlong = "close > 0"\n[size]\ncash = 100\ncash_share = 0.5')
    manager = finazsm.OrderManager(finazsm.Workload.of(BARS, by_cash, TERMS))
    assert manager.at_close(0) == []
    with pytest.raises(finazsm.BadInput, match=r"at_open\(bar\)"):
        manager.at_close(1)
    with pytest.raises(WrongShape, match="whole lots and ticks"):
        manager.filled(1, 0, 5, 10.5)
    with pytest.raises(WrongShape, match="asset is 'A'"):
        manager.filled(1, "A", 5, 10)


@pytest.mark.engine
@pytest.mark.parametrize(
    ("name", "text", "used"),
    [
        ("FUSED", FLIPS, ""),
        ("NT_ONLINE", FLIPS, "signals orders"),
        ("BACKTRADER", FLIPS, "orders"),
        ("BACKTRADER", '[rules]\nlong = "stddev(close, 3) > 0"', "signals orders"),
        ("RAPTORBT", FLIPS, "signals"),
        ("RAPTORBT", f"{FLIPS}[exits]\nstop = 0.05", "signals orders"),
    ],
)
def test_a_built_in_engines_use_is_noted_as_it_runs(name, text, used):
    engine = load(available(name))(TERMS).expecting(strategy := strategy_of(text))
    shared_code._used.clear()
    engine.backtest(engine.convert(BARS), strategy)
    assert shared_code.used() == used


def test_forms_are_named_only_where_they_differ_and_our_own_engines_never():
    runs = {"BACKTRADER": "orders", "BACKTRADER_USUAL": "signals orders", "VTA_PIPELINE": "signals"}
    assert from_shared_code([*runs.items(), ("mine.py:run", "signals"), ("TALIB", None)]) == [
        "finazsm's shared evaluators worked out all or part of the signals for backtrader (as its docs use "
        "it) and mine.py:run.",
        "finazsm's shared order manager made the orders for backtrader.",
    ]


@pytest.mark.parametrize("used", ["orders", ""])
def test_a_race_and_a_campaign_say_so_above_their_details(used):
    columns = {"shared_code": used}
    raced = race({"FUSED": MS, "mine.py:run": 3 * MS}, {"mine.py:run": columns})
    for results in (raced, campaign(measured(case("B02", "mine.py:run"), MS, subject=columns))):
        parts = render(results)["report.md"].decode().split("Details", 1)
        assert [part.count("shared order manager made the orders for mine") for part in parts] == [
            bool(used)
        ] * 2


def test_compare_says_so_of_the_side_that_asked(user):
    user.write("asks.py", example("guides/add-your-engine.md", "finazsm.signals"))
    user.write("own.py", example("guides/add-your-engine.md", "a plain mean"))
    flags = "--bars", 300, "--rounds", 1, "--method", "alone", "--on-noise", "warn"
    said = user.finazsm("compare", "asks.py:run", "own.py:run", *flags).stdout
    assert "all or part of the signals for asks.py:run.\n" in said and "order manager" not in said
