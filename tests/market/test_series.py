from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import awkward_bars, bars_of

from finazsm.market import calendar
from finazsm.market.bars import forward_filled, load, save, together
from finazsm.market.resample import resample
from finazsm.market.synthetic import gapped, listed, most_session_bars, sessions, synthetic


def test_synthetic_bars_have_one_hash_everywhere_and_shorter_is_a_prefix():
    assert synthetic(1000).data_hash() == "fb64fcc761be5def447596f58d62b16b889622f2eb8139ebd0ad9a46c315941d"
    assert synthetic(5000)[:1000].data_hash() == synthetic(1000).data_hash() != synthetic(1000, 1).data_hash()


def test_synthetic_bars_stay_valid_however_long():
    bars = synthetic(2_000_000)
    assert (bars.low > 0).all()
    assert (bars.low <= np.minimum(bars.open, bars.close)).all()
    assert (bars.high >= np.maximum(bars.open, bars.close)).all()


def test_stored_bars_come_back_the_same_and_cannot_be_made_writable(tmp_path):
    save(synthetic(300)[7:], tmp_path / "bars")
    bars = load(tmp_path / "bars")
    assert bars.data_hash() == synthetic(300)[7:].data_hash()
    with pytest.raises(ValueError, match="WRITEABLE"):
        bars.close.flags.writeable = True


def test_resampling_invents_no_bar_across_a_gap():
    source = bars_of([5, 9, 2, 4, 7], minutes=[0, 1, 4, 5, 61])
    bars = resample(source, "5m")
    assert [x.tolist() for x in (bars.open, bars.high, bars.low, bars.close, bars.volume)] == [
        [5, 4, 7],
        [9, 4, 7],
        [2, 4, 7],
        [2, 4, 7],
        [3, 1, 1],
    ]


@given(awkward_bars(), st.sampled_from(["5m", "1h", "1d"]))
def test_a_resampled_bar_needs_nothing_later_than_its_stamp(source, timeframe):
    bars = resample(source, timeframe)
    for count, stamp in enumerate(bars.timestamp, 1):
        known = source[: np.searchsorted(source.timestamp, stamp, side="right")]
        assert resample(known, timeframe).data_hash() == bars[:count].data_hash()


def test_other_columns_are_sliced_stored_and_hashed_by_name(tmp_path):
    plain, signal = synthetic(5), forward_filled(np.array([np.nan, 1, np.nan, np.nan, 2]))
    bars = replace(plain, columns={"signal": signal, "close": np.arange(5)})
    save(together({"B": bars, "A": bars[3:]})[:3], tmp_path / "bars")
    late, early = load(tmp_path / "bars").assets
    np.testing.assert_array_equal(early.columns["signal"], [np.nan, 1, 1])
    assert (len(late), early.data_hash()) == (0, bars[:3].data_hash())
    renamed = replace(plain, columns={"other": signal})
    assert len({one.data_hash() for one in (plain, bars, bars.keeping(["signal"]), renamed)}) == 4
    assert bars.keeping([]).data_hash() == plain.data_hash()


@given(st.lists(st.sets(st.integers(0, 9)).map(sorted), min_size=1, max_size=4))
def test_bars_are_numbered_over_the_stamps_of_all_assets(stamps):
    whole = synthetic(10)
    bars = together({f"S{n}": whole.take(np.array(own, int)) for n, own in enumerate(stamps)})
    every = sorted({stamp for own in stamps for stamp in own})
    assert bars.times.tolist() == whole.timestamp[every].tolist()
    assert [one.tolist() for one in bars.bar_numbers] == [list(map(every.index, own)) for own in stamps]
    assert bars.shares_dates == all(own == every for own in stamps)


def test_the_other_kinds_have_one_hash_everywhere_too():
    hashes = [bars.data_hash()[:16] for bars in (gapped(1000), sessions(1000), listed(16, 1000))]
    assert hashes == ["695017308d17882f", "d649536c61412ec9", "e6438f15c26dc260"]


@pytest.mark.parametrize("minutes", [1, 60, 1440])
def test_sessions_keep_the_hours_of_new_york_in_summer_and_winter(minutes):
    step = minutes * calendar.MINUTE_NS
    bars = sessions(min(200_000, 4_500 * -(-390 // minutes)), step_ns=step)
    weekday, hour, minute = (
        calendar.field(name, bars.timestamp, "America/New_York") for name in ("weekday", "hour", "minute")
    )
    assert set(np.unique(weekday)) == set(range(5))
    assert np.unique(hour * 60 + minute).tolist() == list(range(570, 960, minutes))
    assert (bars.low > 0).all()
    assert bars[:500].data_hash() == sessions(500, step_ns=step).data_hash()


def test_daily_sessions_reach_the_end_of_nanosecond_stamps():
    bars = sessions(most_session_bars(calendar.DAY_NS), step_ns=calendar.DAY_NS)
    assert (np.diff(bars.timestamp) > 0).all()


def test_some_assets_are_listed_late_and_some_leave_early_or_miss_bars():
    bars = together({f"S{number}": listed(number, 400) for number in range(6)})
    shapes = [(own[0] > 0, own[-1] < 399, np.diff(own).max() > 1) for own in bars.bar_numbers]
    assert len(bars) == 400
    assert [np.flatnonzero(kind).tolist() for kind in np.transpose(shapes)] == [[1, 4], [5], [2]]
