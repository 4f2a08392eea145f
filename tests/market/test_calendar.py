import numpy as np
import pandas as pd
import pytest

from finazsm.market import calendar

# Lord Howe moves its clocks by half an hour, Apia skipped a day, and São Paulo skipped midnights.
ZONES = ["UTC", "America/New_York", "Australia/Lord_Howe", "Pacific/Apia", "America/Sao_Paulo"]
SPARSE = pd.date_range("1955-01-01", "2045-01-01", freq="6007min", tz="UTC", unit="ns")
DENSE = pd.date_range("2011-01-01", "2012-01-05", freq="30min", tz="UTC", unit="ns")


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("times", [SPARSE, DENSE, DENSE - pd.Timedelta(1), DENSE[:0]], ids=len)
def test_fields_and_periods_are_those_of_pandas(zone, times):
    wall = times.tz_convert(zone).tz_localize(None)
    for name in calendar.FIELDS:
        wanted = getattr(wall, name.replace("weekday", "day_of_week"))
        assert calendar.field(name, times.asi8, zone).tolist() == wanted.tolist(), name
    starts = {name: wall.to_period(name[0].upper()) for name in ("week", "month", "quarter", "year")}
    offset = wall - times.tz_localize(None)
    for period, length in {60: "h", 45: "45min"}.items():
        starts[period] = pd.MultiIndex.from_arrays([wall.floor(length).asi8, offset.asi8])
    starts |= {240: wall.floor("4h"), 1440: wall.normalize()}
    starts[420] = wall.normalize() + pd.to_timedelta(wall.hour // 7 * 7, "h")
    for period, start in starts.items():
        changes = (start[1:] != start[:-1]).tolist()
        assert calendar.first_of(period, times.asi8, zone).tolist() == [False, *changes][: len(times)], period
        assert calendar.last_of(period, times.asi8, zone).tolist() == [*changes, False][: len(times)], period


def test_the_first_and_last_years_of_nanosecond_stamps_have_a_calendar():
    stamps = np.array(["1678-01-02", "2262-04-01"], "datetime64[ns]").view(np.int64)
    years = [calendar.field("year", stamps[at : at + 1], "Asia/Tokyo")[0] for at in (0, 1)]
    assert years == [1678, 2262]


def test_only_real_zones_are_known():
    assert all(map(calendar.is_zone, ZONES))
    assert not any(
        map(calendar.is_zone, ["", "Mars", "America", "../etc/passwd", "zone.tab", "a\0", "x" * 999])
    )
