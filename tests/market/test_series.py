import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import awkward_bars, bars_of

from finazsm.market.bars import load, save
from finazsm.market.resample import resample
from finazsm.market.synthetic import synthetic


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
