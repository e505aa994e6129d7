"""Spellings of time, time zones, and rows that follow a log."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import nextplace
from nextplace import NextplaceError
from nextplace.log import Log
from nextplace.readers import parse_time, read_later, zone_at
from nextplace.readers.times.zones import zone_offsets

CLOCK = datetime(2024, 5, 13, 18, 30)
INSTANT = CLOCK.replace(tzinfo=UTC)
SECONDS = int(INSTANT.timestamp())
NEW_YORK, TOKYO = {"lat": 40.73, "lon": -73.99}, {"lat": 35.68, "lon": 139.76}


def visit(time, **more):
    return {"user": "a", "place": "p", "time": time} | more


@pytest.mark.parametrize(
    "text",
    [
        *("2024-05-13 18:30", "2024-05-13T18:30:00.9", "2024/5/13 18:30:00", "13/05/2024 18:30"),
        *("5/13/24 6:30 PM", "13.05.2024, 18:30", "13-May-2024 18:30", "Monday, May 13, 2024 at 6:30 p.m."),
        *("20240513T183000", "20240513183000", "202405131830", "45425.7708333333"),
    ],
)
def test_clock_times(text):
    assert parse_time(text) == CLOCK


@pytest.mark.parametrize(
    "value",
    [
        *(
            "2024-05-13T18:30:00Z",
            "2024-05-14 00:00+05:30",
            "2024-05-13 14:30:00 -0400",
            "2024-05-13 20:30+02",
        ),
        *("2024-05-13 18:30:00 UTC", "Mon May 13 18:30:00 +0000 2024", "Mon, 13 May 2024 18:30:00 GMT"),
        *(SECONDS, SECONDS + 0.5, SECONDS * 10**3, SECONDS * 10**6, SECONDS * 10**9, f"{SECONDS:,}", INSTANT),
    ],
)
def test_instants(value):
    assert parse_time(value) == INSTANT


@pytest.mark.parametrize(
    "text",
    ["", "18:30", "2024", "2024-02-30", "2024-05-13 25:00", "2024-05-13 18:30 EST", "0001-01-01", "9" * 400],
)
def test_unreadable_times(text):
    with pytest.raises(NextplaceError, match="Cannot read the time"):
        parse_time(text)


def test_midnight_and_noon_on_a_twelve_hour_clock():
    assert [parse_time(f"2024-05-13 12:05 {half}").hour for half in ("AM", "PM")] == [0, 12]


def test_day_and_month_are_never_guessed():
    def months(*dates, **options):
        return nextplace.read([visit(date) for date in dates], **options).to_frame().time.dt.month.tolist()

    assert months("01/02/2024", "13/03/2024") == [2, 3]
    assert months("01/02/2024", "03/13/2024") == [1, 3]
    assert months("01/02/2024", day_first=True) == [2]
    assert months("01/02/2024", day_first=False) == [1]
    with pytest.raises(NextplaceError, match=r"'01/02/2024' could have .*day_first=True or day_first=False"):
        months("01/01/2024", "01/02/2024")
    with pytest.raises(NextplaceError, match="has the day first, but"):
        months("13/02/2024", "02/13/2024")


def test_epoch_times_that_a_spreadsheet_rounded_are_refused():
    with pytest.raises(NextplaceError, match="lost digits"):
        nextplace.read([visit("1.71562E+12")])


@pytest.mark.parametrize(
    ("row", "options", "hours_later", "offset"),
    [
        (visit(SECONDS), {}, 0, 0),
        (visit(SECONDS, **NEW_YORK), {}, 0, -240),
        (visit(SECONDS, **NEW_YORK, utc_offset_minutes=60), {}, 0, 60),
        (visit(SECONDS), {"timezone": "asia/tokyo"}, 0, 540),
        (visit("2024-05-13T18:30+02:00", **NEW_YORK), {}, -2, 120),
        (visit("2024-05-13T18:30+02:00", utc_offset_minutes=60), {}, -2, 60),
        (visit("2024-05-13T18:30+00:00", **TOKYO), {}, 0, 540),
        (visit(CLOCK), {}, 0, 0),
        (visit(CLOCK, **NEW_YORK), {}, 4, -240),
        (visit(CLOCK, **NEW_YORK), {"timezone": "UTC"}, 0, -240),
        (visit(CLOCK), {"timezone": "+02:00"}, -2, 120),
        (visit(CLOCK, utc_offset_minutes=-60), {}, 1, -60),
        (visit(CLOCK, utc_offset="+01:00"), {}, -1, 60),
        (visit(CLOCK, utc_offset=-4), {}, 4, -240),
        (visit(CLOCK, utc_offset=7200), {}, -2, 120),
        (visit("6:30 pm", date="13 May 2024", **TOKYO), {}, -9, 540),
        ({"user": "a", "place": "p", "utc_time": CLOCK, **TOKYO}, {}, 0, 540),
    ],
)
def test_local_time(row, options, hours_later, offset):
    for source in ([row], pd.DataFrame([row])):
        checkins = nextplace.read(source, **options)
        assert (checkins.time[0], checkins.offset[0]) == (SECONDS + 3600 * hours_later, offset)


def test_a_pandas_column_keeps_its_zone():
    times = pd.to_datetime(["2024-01-13 18:30", "2024-05-13 18:30"]).tz_localize("Europe/Berlin")
    checkins = nextplace.read(pd.DataFrame(visit(times)))
    assert (checkins.time[1], checkins.offset.tolist()) == (SECONDS - 7200, [60, 120])


def test_a_row_with_no_position_borrows_a_zone():
    rows = [
        visit(SECONDS, **TOKYO),
        visit(SECONDS + 1, user="b", place="q", **NEW_YORK),
        visit(SECONDS + 2, place="nowhere", lat=0, lon=0),
        visit(SECONDS + 3, place="q"),
    ]
    assert nextplace.read(rows).offset.tolist() == [540, -240, 540, -240]


def test_offsets_agree_with_the_standard_library_around_clock_changes():
    zones = [ZoneInfo(name) for name in ("America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu")]
    random = np.random.default_rng(0)
    changes = pd.to_datetime(["2024-03-10", "2024-11-03", "2024-04-07", "2024-10-06"]).as_unit("s").asi8
    seconds = random.choice(changes, 2000) + random.integers(-90_000, 90_000, 2000)
    zoned, zone = random.random(2000) < 0.5, random.integers(3, size=2000)
    expected = [
        datetime.fromtimestamp(s, zones[z])
        if is_instant
        else datetime.fromtimestamp(s, UTC).replace(tzinfo=zones[z])
        for s, is_instant, z in zip(seconds.tolist(), zoned, zone, strict=True)
    ]
    assert zone_offsets(seconds, zoned, zone, zones).tolist() == [
        t.utcoffset() / timedelta(minutes=1) for t in expected
    ]


def test_zones_by_position_and_name():
    assert (zone_at(**TOKYO), zone_at(0, 0), zone_at(np.nan, np.nan)) == (ZoneInfo("Asia/Tokyo"), None, None)
    with pytest.raises(NextplaceError, match="not a time zone"):
        nextplace.read([visit(CLOCK)], timezone="../Tokyo")


@pytest.fixture(scope="module")
def log():
    return Log(nextplace.read([visit(SECONDS, **TOKYO), visit(SECONDS + 1, user="b", place="q", **NEW_YORK)]))


def test_later_rows_take_zones_from_the_log(log):
    def offset(**row):
        return read_later([visit(CLOCK, **row)], log).offset[0]

    assert offset(place="q") == -240  # the place's
    assert offset(place="new") == 540  # the user's
    assert offset(place="new", user="stranger") == -240  # the latest check-in's


def test_later_rows_inherit_options(log):
    row = {"who": "a", "place": "p", "time": "01/02/2024 00:00"}
    first = nextplace.read([row], columns={"user": "who"}, timezone="UTC", day_first=True)
    for later in (row, visit(row["time"])):
        assert read_later([later], log, remembered=first.reading).time == first.time


def test_a_raw_history_needs_no_user_and_later_rows_may_be_none(log):
    assert read_later([{"place": "p", "time": SECONDS}], log, one_person=True).users.tolist() == ["me"]
    assert len(read_later([], log, strict=True)) == 0


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(
            ("user", None),
            ("user", True),
            ("user", {"a": 1}),
            ("place", ["p"]),
            ("time", "soon"),
            ("time", 1e400),
        ),
        *(("lat", "north"), ("lat", 91), ("lon", -181), ("lon", None), ("utc_offset_minutes", 99_999)),
    ],
)
def test_strict_reading_names_the_row_and_field(log, field, value):
    rows = [visit(SECONDS + n, **TOKYO) for n in range(200)]
    rows[149][field] = value
    with pytest.raises(NextplaceError, match=f"row 150: .*the {field}"):
        read_later(rows, log, strict=True)


def test_strict_rows_are_never_taken_for_paths(log, tmp_path):
    pd.DataFrame([visit(SECONDS)]).to_csv(tmp_path / "a.csv")
    with pytest.raises(NextplaceError, match="row 1: it should be an object"):
        read_later([str(tmp_path / "a.csv")], log, strict=True)
