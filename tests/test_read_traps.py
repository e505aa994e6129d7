"""Files that are easy to misread without a word."""

import io
from datetime import datetime

import openpyxl
import pandas as pd
import pytest

import nextplace
from nextplace import NextplaceError


def read(header, *rows, **options):
    """Read rows of one user, each at a place of its own."""
    lines = [f"user,place,{header}", *(f"u,p{number},{row}" for number, row in enumerate(rows))]
    return nextplace.read(io.StringIO("\n".join(lines)), **options)


@pytest.mark.parametrize(
    ("columns", "row", "utc", "offset"),
    [
        ("time,timezone", "2024-07-01 12:00,America/New_York", "16:00", -240),
        ("time,tz", "2024-07-01 12:00Z,Asia/Tokyo", "12:00", 540),
        ("time,timezone", "2024-07-01 12:00,+05:30", "06:30", 330),
        ("Time (UTC+8)", "2024-07-01 12:00", "04:00", 0),
        ("Time (GMT),lat,lon", "2024-07-01 12:00,40.7,-74", "12:00", -240),
        ("time", "2024070112", "12:00", 0),
        ("time", "Mon Jul 01 2024 12:00:00 GMT+0200 (Central European Summer Time)", "10:00", 120),
        ("time", "2024-07-01T12:00:00+02:00[Europe/Paris]", "10:00", 120),
        ("date,time", "2024-07-01,0930", "09:30", 0),
        ("time,lat,lon", "2024-07-01 12:00,33.87 S,151.2°E", "02:00", 600),
        ("time,lat,lon,utc_offset", "2024-07-01 12:00,42.9,-8.5,120", "10:00", 120),
    ],
)
def test_the_instant_and_offset(columns, row, utc, offset):
    checkins = read(columns, row)
    assert checkins.time.tolist() == [pd.Timestamp(f"2024-07-01 {utc}Z").timestamp()]
    assert checkins.offset.tolist() == [offset]


def test_utc_inside_another_word_is_no_zone():
    checkins = read("outcome_at,lat,lon", "2024-07-01 12:00,40.7,-74", columns={"time": "outcome_at"})
    assert checkins.to_frame().time.dt.hour.tolist() == [16]


@pytest.mark.parametrize(
    ("table", "message", "cure"),
    [
        (["date,hour", "2024-07-01,18", "2024-07-01,9"], "columns={'time': 'hour'}", {"time": "hour"}),
        (["date,hour", "2024-07-01,18", "2024-07-01,9"], "columns={'time': ''}", {"time": ""}),
        (["time,lat,lon,tzOffset", "2024-07-01,40.7,-74,240"], "opposite sign", {"utc_offset_minutes": ""}),
        (["time,tz", "2024-07-01,CST"], "'utc_offset_minutes': ''", {"utc_offset_minutes": ""}),
        (["time,lat,lon", "2024-07-01,-74,40.7"], "swapped", {"lat": "lon", "lon": "lat"}),
        (["time,geom", '2024-07-01,"[40.7, -74]"'], "longitude first", {"point": "geom"}),
    ],
)
def test_a_doubt_stops_the_reading_until_it_is_settled(table, message, cure):
    with pytest.raises(NextplaceError, match=message):
        read(*table)
    assert len(read(*table, columns=cure)) == len(table) - 1


def test_a_file_cut_short_inside_quotes_is_refused():
    with pytest.raises(NextplaceError, match="row 3: a quotation mark"):
        read("time,category", '2024-07-01,"Bar"', '2024-07-02,"Ba')


def test_a_mixture_of_encodings_is_refused():
    mixed = "user,place,time\nu,Café,2024-07-01\n".encode() + "u,Café,2024-07-02".encode("latin-1")
    with pytest.raises(NextplaceError, match="line 2 looks like UTF-8"):
        nextplace.read(io.BytesIO(mixed))


def test_a_workbook_that_swapped_some_days_and_months_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["user", "place", "time"])
    for time in (datetime(2024, 11, 5), datetime(2024, 12, 5), "13/05/2024"):
        book.active.append(["u", "p", time])
    book.save(tmp_path / "visits.xlsx")
    with pytest.raises(NextplaceError, match=r"row 4: .*swapped day and month"):
        nextplace.read(tmp_path / "visits.xlsx")


def test_a_persons_name_does_not_name_a_place():
    rows = pd.DataFrame({"user": [1, 2, 1], "place": ["a", "a", "b"], "time": "2024-07-01 12:00"})
    assert "name" not in nextplace.read(rows.assign(name=["Ann", "Bo", "Ann"])).to_frame()
    assert nextplace.read(rows.assign(name=["Bar", "Bar", "Gym"])).places.name.tolist() == ["Bar", "Gym"]


def test_what_pandas_makes_of_a_table():
    rows = pd.DataFrame({"user": ["1", "2"], "place": "p", "time": ["2024-07-01 09:30", "2024-07-01 12:00"]})
    apart = rows.assign(date="2024-07-01", time=pd.to_timedelta(["09:30:00", "12:00:00"]))
    for source in (io.StringIO(rows.to_json()), apart):
        pd.testing.assert_frame_equal(nextplace.read(source).to_frame(), nextplace.read(rows).to_frame())
    with pytest.raises(NextplaceError, match="rounded as a number"):
        nextplace.read(rows.assign(user=pd.Series([2**24, 2**24 + 1], dtype="float32")))


def test_null_as_an_id_is_told_of():
    report = nextplace.inspect([{"user": "u", "place": "NULL", "time": "2024-07-01"}])
    assert "'NULL' is read as one of the places" in str(report)


def test_hidden_folders_are_passed_over(tmp_path):
    (tmp_path / ".ipynb_checkpoints").mkdir()
    (tmp_path / ".ipynb_checkpoints/visits-checkpoint.csv").write_text("user,place,time\nold,p,2024-07-01")
    (tmp_path / "visits.csv").write_text("user,place,time\nu,p,2024-07-01")
    assert nextplace.read(tmp_path).users.tolist() == ["u"]
