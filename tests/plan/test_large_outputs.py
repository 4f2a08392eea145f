"""Work whose output is hundreds of megabytes: its time depends on how dear fresh pages are."""

import pytest

from finazsm.plan import costs


@pytest.mark.parametrize("periods", [1, 32, 100])
def test_the_memory_that_is_touched_before_a_run_covers_a_grids_output(plan_of, periods):
    bars = 10**6
    sides = {"subjects": ["VTA_BATCH"], "reference": "VTA_BATCH"}
    (case,) = plan_of({"scenario": "B01", "bars": [bars], "grid": periods, "rounds": 2} | sides).cases
    converted, output = 3 * 8 * bars, periods * 8 * bars
    assert converted + output < costs.touched_bytes(case) <= costs.MOST_TOUCHED_BYTES
