"""Small invented files in the shapes of real ones, each with its right result, and their relatives."""

import io
import json
import shutil
import struct
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from typer.testing import CliRunner

import nextplace
from nextplace import NextplaceError
from nextplace.cli import app
from nextplace.log import Log
from nextplace.readers import read_later

FILES = Path(__file__).parent / "fixtures" / "reading"


def read(text, **options):
    return nextplace.read(io.BytesIO(text.encode() if isinstance(text, str) else text), **options)


def clocks(checkins):
    return " ".join(checkins.to_frame().time.dt.strftime("%H:%M"))


@pytest.mark.parametrize(
    ("file", "times"),
    [
        ("track_signal_gap_on_train.csv", "07:10 08:25"),
        ("track_first_fix_then_gap.csv", "07:00"),
        ("track_every_15_minutes.csv", "07:15 10:00"),
        ("checkins_by_position_only.csv", "10:00 10:06 17:00 06:30"),
        ("two_stays.gpx", "07:10 07:25"),
        ("two_stays.rec", "07:10 07:25"),
        ("geolife", "07:10 07:10 07:25 07:25"),
        ("trackintel_fixes.csv", "08:10"),
        ("unpadded_minutes.csv", "07:05 18:30"),
    ],
)
def test_the_visits_and_their_times(file, times):
    assert clocks(nextplace.read(FILES / file)) == times


@pytest.mark.parametrize(
    ("file", "places"),
    [
        ("stations_close_together.csv", "north south north"),
        ("records_unsigned_longitude.json", "geo:41.5000_-87.5000"),
        ("records_first_without_position.json", "geo:41.5000_-87.5000"),
        ("records_vague_fixes.json", "geo:41.5000_-87.5000"),
        ("timeline_under_another_name", "home office"),
        ("places_in_gbk.csv", "北门 南门 东区宿舍"),
        ("places_in_gbk_refused.csv", "第六教学楼 第一食堂 图书馆"),
        ("places_in_shift_jis.csv", "渋谷 新宿駅 カフェ"),
        ("places_in_euc_kr.csv", "강남 서울역 시청"),
        ("places_in_cp1251.csv", "Парк Кафе Дом"),
        ("order_within_one_second.csv", "a b c"),
    ],
)
def test_the_places(file, places):
    assert " ".join(nextplace.read(FILES / file).place) == places


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("binary_database.sqlite", "not a supported format"),
        ("minutes_since_start.csv", "the time '21600'. A bare number"),
        ("seconds_of_day.csv", "the time '28800'. A bare number"),
        ("hour_in_starttime.csv", "the column 'startTime'.*columns={'time': 'NAME'}"),
        ("year_0024.csv", "year is out of range"),
    ],
)
def test_the_refusals(file, message):
    with pytest.raises(NextplaceError, match=message):
        nextplace.read(FILES / file)


@pytest.mark.parametrize(
    ("file", "kept"), [("with_a_total_row.csv", 12), ("taps_with_one_blank_station.csv", 9)]
)
def test_an_odd_row_is_counted(file, kept):
    checkins = nextplace.read(FILES / file)
    assert (len(checkins), sum(checkins.dropped.values())) == (kept, 1)


@pytest.mark.parametrize("last", ["All,4,12", "Celkem,4,12", "Average,3,4.5", "u1,p1,--"])
def test_a_total_in_any_words_is_counted(last):
    rows = (FILES / "with_a_total_row.csv").read_text().splitlines()[:-1]
    checkins = read("\n".join([*rows, last]))
    assert (len(checkins), sum(checkins.dropped.values())) == (12, 1)


def northward(*steps):
    """Rows with only a position, from pairs of minutes and km."""
    return [
        {"user": "u", "time": 1_715_000_400 + 60 * minutes, "lat": 50 + km / 111.2, "lon": 8.6}
        for minutes, km in steps
    ]


@pytest.mark.parametrize(
    "steps",
    [
        [(0, 0), (4, 0.6)],
        [(0, 0), (3, 0.4), (6, 0.8), (9, 1.5), (400, 5)],
        [(1440 * day + 30 * stop, 2 * stop) for day in range(3) for stop in range(4)],
    ],
)
def test_a_few_checkins_in_a_row_are_no_track(steps):
    assert len(nextplace.read(northward(*steps))) == len(steps)


@pytest.mark.parametrize("beat", [15, 30])
def test_a_sparse_track_that_is_often_switched_off_is_a_track(beat):
    day = [(0, 0), (beat, 0), (2 * beat, 2), (300, 4), (300 + beat, 6), (600, 8), (600 + beat, 10)]
    rows = northward(*((1440 * n + minutes, km) for n in range(5) for minutes, km in day))
    assert nextplace.read(rows).reading["positions_judged"] == "track"


@pytest.mark.parametrize(
    "steps",
    [
        [(2 * step, 2 * step) for step in range(3)],  # a short ride
        [(15 * step, step) for step in range(8)],  # a long walk
        [(0, 0), (3, 0), (6, 0), (9, 0), (10, 1)],  # gone by the tenth minute
    ],
)
def test_people_in_motion_get_no_visit(steps):
    with pytest.raises(NextplaceError, match=r"read as a GPS track .* stays: 0"):
        nextplace.read(northward(*steps))


@pytest.mark.parametrize("history", [FILES / "history_ids_only.csv", ["p1", "p2"], [7, 8]])
def test_a_history_needs_times(history):
    with pytest.raises(NextplaceError, match="A history needs the time of each visit"):
        read_later(history, Log(nextplace.simulate(1, 20, 1)), one_person=True)


# Points


@pytest.mark.parametrize("kind", ["web_mercator", "tokyo_datum", "geoarrow", "with_height"])
def test_geoparquet(kind):
    first = nextplace.read(FILES / f"points_{kind}.parquet").to_frame().iloc[0]
    assert [first.lat, first.lon, first.utc_offset_minutes] == pytest.approx([35.66, 139.7, 540], abs=1e-6)


def test_without_pyproj_a_projection_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyproj", None)
    with pytest.raises(NextplaceError, match=r"projection .*Pseudo-Mercator"):
        nextplace.read(FILES / "points_web_mercator.parquet")
    assert len(nextplace.read(FILES / "points_geoarrow.parquet")) == 3


VISIT = {"user": "u", "place": "p", "time": "2024-05-06T09:00Z"}
MERCATOR = [15551332.86, 4253941.25]


def feature(coordinates, shape="Point", **properties):
    return {
        "type": "Feature",
        "properties": properties,
        "geometry": {"type": shape, "coordinates": coordinates},
    }


def geoarrow(**options):
    import geopandas

    points = geopandas.points_from_xy([139.7], [35.66], [40], crs=4326)
    return pa.table(geopandas.GeoDataFrame([VISIT], geometry=points).to_crs(3857).to_arrow(**options))


def wkb(*packing):
    return pa.Table.from_pylist([VISIT | {"geom": struct.pack(*packing)}])


POINTS = {
    "big-endian": lambda: wkb(">BIdd", 0, 1, 139.7, 35.66),
    "height and measure": lambda: wkb("<BIdddd", 1, 3001, 139.7, 35.66, 40, 1),
    "PostGIS": lambda: wkb("<BIIddd", 1, 0xA0000001, 4326, 139.7, 35.66, 40),
    "GeoArrow WKB": geoarrow,
    "GeoArrow lists": lambda: geoarrow(geometry_encoding="geoarrow"),
    "one feature": lambda: io.StringIO(json.dumps(feature([139.7, 35.66, 40], **VISIT))),
    "features by line": lambda: io.StringIO(f"{json.dumps(feature([139.7, 35.66], **VISIT))}\n" * 2),
    "projected GeoJSON": lambda: io.StringIO(
        json.dumps(
            {
                "crs": {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3857"}},
                "features": [feature(MERCATOR, **VISIT)],
            }
        )
    ),
}


@pytest.mark.parametrize("kind", POINTS)
def test_points_however_they_are_written(kind):
    places = nextplace.read(POINTS[kind]()).places
    assert [*places.lat, *places.lon] == pytest.approx([35.66, 139.7], abs=1e-3)


# Text


@pytest.mark.parametrize(
    "name",
    ["Café", "Zoë", "Núñez", "Größe", "Caffè Nero", "Açaí", "Città", "40°", "£5", "Ålesund", "São João"],
)
def test_western_text_stays_western(name):
    assert read(f"user,place,time\nu,{name},2024-05-06 08:00\n".encode("cp1252")).place.tolist() == [name]


@pytest.mark.parametrize("encoding", ["utf-8", "shift_jis", "utf-16", "utf-32"])
def test_text_that_begins_late(encoding):
    rows = [f"u,p,{1_700_000_000 + n}" for n in range(15_000)]
    text = "\n".join(["user,place,time", *rows, "u,渋谷のカフェ,1800000000"])
    assert read(text.encode(encoding)).place[-1] == "渋谷のカフェ"


@pytest.mark.parametrize(
    "names",
    ["Città à Roma", "Caffè \u2013 Sud|Università \u2013 Nord", "Numèè|Bélarus|Crème|Hôtel de Ville|Lycée"],
)
def test_a_few_odd_names_do_not_make_western_text_cyrillic(names):
    rows = "".join(f"u,{name},2024-05-06 08:00\n" for name in names.split("|"))
    assert read(f"user,place,time\n{rows}".encode("cp1252")).place.tolist() == names.split("|")


def test_utf8_among_western_text_is_refused():
    western = "user,place,time\nu,Größe,2024-05-06\nu,Füße,2024-05-06\n".encode("cp1252")
    with pytest.raises(NextplaceError, match="looks like UTF-8"):
        read(western + "u,Café,2024-05-07\n".encode())


def test_a_guessed_encoding_is_shown_at_work(caplog):
    read("user,place,time\nu,Wrocław,2024-05-06 08:00\n".encode("cp1250"))
    assert "read as cp1252, as in 'Wroc³aw'. If that looks wrong, pass encoding=" in caplog.text


def test_the_encoding_is_told_and_can_be_given():
    assert "gb18030" in str(nextplace.inspect(FILES / "places_in_gbk.csv"))
    text = "user,place,time\nu,Łódź,2024-05-06 08:00\n"
    for encoding in ("cp1250", "utf-16-le"):
        assert read(text.encode(encoding), encoding=encoding).place.tolist() == ["Łódź"]
    for wrong, message in (("utf-8", "line 2 is not in utf-8"), ("base64", "not an encoding")):
        with pytest.raises(NextplaceError, match=message):
            read(text.replace("Łó", "").encode("cp1250"), encoding=wrong)


# Columns


STATIONS = (FILES / "stations_close_together.csv").read_text()


@pytest.mark.parametrize(
    "name", ["stop_id", "DockID", "merchant_id", "Branch Code", "station", "store_number"]
)
def test_a_column_that_names_the_place_is_used(name):
    assert read(STATIONS.replace("station_id", name)).places.ids.tolist() == ["north", "south"]


@pytest.mark.parametrize("name", ["start_station_id", "stationName", "stop", "terminal_id", "charger_id"])
def test_a_column_that_may_name_the_place_is_asked_about(name):
    text = STATIONS.replace("station_id", name)
    with pytest.raises(NextplaceError, match=f"the column '{name}' seems to name the place"):
        read(text)
    assert len(read(text, columns={"place": name}).places) == 2
    assert nextplace.inspect(io.StringIO(text), columns={"place": ""}).files[0].ignored == [name]


@pytest.mark.parametrize("name", ["school_id", "Airport Code", "accessPointId", "venue_name", "store_name"])
def test_such_a_column_is_asked_about_though_no_place_comes_twice(name):
    with pytest.raises(NextplaceError, match=f"the column '{name}' seems to name the place"):
        read(STATIONS.replace("station_id", name).replace("north", "west", 1))


@pytest.mark.parametrize("name", ["bahnhof_id", "站点"])
def test_an_unknown_column_that_comes_again_near_its_position_is_asked_about(name):
    with pytest.raises(NextplaceError, match="seems to name the place"):
        read(STATIONS.replace("station_id", name).replace("50.1000", "50.1001", 1))


def test_the_ids_of_trips_and_phones_name_no_place():
    rows = pd.read_csv(FILES / "track_every_15_minutes.csv")
    trips = rows.assign(trip_id=(rows.lat.diff() != 0).cumsum(), lat=rows.lat + rows.index * 1e-6)
    assert len(nextplace.read(trips)) == 2
    phones = pd.concat([rows[:4].assign(user=user, phone_id=user) for user in "ab"]).sort_values("time")
    assert len(nextplace.read(phones)) == 2


def test_a_stations_other_columns_go_with_it():
    found = nextplace.inspect(
        io.StringIO(
            "user,stop_id,stop_name,stop_lat,stop_lon,time,fare\nu,7,North,50.1,8.6,2024-05-06 08:00,2"
        )
    )
    assert (found.checkins.places.name[0], found.checkins.places.lat[0]) == ("North", 50.1)
    assert "Ignored      fare" in str(found)


def test_the_place_list_has_columns_of_its_own():
    def facts(*arguments):
        result = CliRunner().invoke(app, ["inspect", "--json", *map(str, arguments)])
        return [json.loads(result.stdout)[fact] for fact in ("places", "located_share", "first")]

    numbers = [f"--column={each}" for each in ("user=1", "place=2", "time=3")]
    places = FILES / "headerless_places.txt"
    assert facts(FILES / "headerless_checkins.txt", *numbers, "--places", places)[:2] == [2, 1]
    names = [f"--column={each}" for each in ("user=利用者", "place=施設No", "time=時間")]
    own = [FILES / "own_names_checkins.csv", *names, "--places", FILES / "own_names_places.csv"]
    listed = [f"--place-column={each}" for each in ("place=No.", "lat=緯度", "lon=経度")]
    assert facts(*own, *listed) == [2, 1, "2024-05-06T00:00:00Z"]
    with pytest.raises(NextplaceError, match=r"place_columns={'place': 'NAME'}"):
        nextplace.read([VISIT], places=FILES / "own_names_places.csv")

    swapped = nextplace.read(
        [VISIT | {"lat": 139.7, "lon": 35.66}],
        places=[{"id": "q", "lat": 35.7, "lon": 139.8}],
        columns={"lat": "lon", "lon": "lat"},
    )
    assert swapped.places.lat.tolist() == [35.66, 35.7]


def test_remembered_numbers_do_not_hold_for_a_file_with_a_header():
    first = nextplace.read(
        FILES / "headerless_checkins.txt", columns={"user": "1", "place": "2", "time": "3"}
    )
    later = io.StringIO("place,user,time\n501,11,2024-06-01 09:00")
    assert read_later(later, Log(first), remembered=first.reading).users.tolist() == ["11"]


# Times


@pytest.mark.parametrize(
    "numbers",
    [
        [36000, 45000, 50400],  # seconds of a day
        [100.5, 9000.5, *range(40_000, 40_020)],  # seconds since the start
        [5, 900_000, *range(200_000_000, 200_000_020)],  # milliseconds since the start
        [2405061830, 2405070900],  # two-digit years
        [240506183000, 240507090000],
    ],
)
def test_a_number_that_may_be_something_else_is_no_date(numbers):
    with pytest.raises(NextplaceError, match="A bare number"):
        nextplace.read([VISIT | {"time": number} for number in numbers])


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("date", [21600, 23040]),  # minutes since the start
        ("datetime", [36000, 45000]),
        ("day", [36000, 45000]),
        ("time", [36000.5, 50000.25]),  # seconds of a day
        ("time", [400_000_000, 604_000_000]),  # milliseconds of a week
        ("timestamp", [736_700_000, 736_710_000]),  # Apple's seconds since 2001
        ("time", [638_505_936 * 10**9]),  # .NET's ticks
    ],
)
def test_counts_from_another_start_are_refused(name, numbers):
    with pytest.raises(NextplaceError, match=r"A bare number|may not count from 1970"):
        nextplace.read([{"user": "u", "place": "p", name: number} for number in numbers])


@pytest.mark.parametrize("time", [{"epoch": 883_612_800}, {"time": 19980101000000}, {"time": 1998010100}])
def test_the_last_century_can_still_be_written_in_digits(time):
    assert nextplace.read([{"user": "u", "place": "p", **time}]).time.tolist() == [883_612_800]


def test_whole_day_numbers_are_dates_in_a_column_of_dates():
    rows = [VISIT | {"time": 45418}]
    with pytest.raises(NextplaceError, match=r"columns={'date': 'time'}"):
        nextplace.read(rows)
    assert str(nextplace.read(rows, columns={"date": "time"}).to_frame().time[0].date()) == "2024-05-06"


@pytest.mark.parametrize("form", ["2024-05-06T08:00:00.{}Z", "6 May 2024 08:00:00,{}", "1715000000.{}", None])
def test_fractions_of_a_second_give_the_order(form):
    times = [(form or "2024-05-06 08:00:00.{}").format(part) for part in ("9", "001", "25")]
    rows = pd.DataFrame({"user": "u", "place": list("cab"), "time": times if form else pd.to_datetime(times)})
    assert nextplace.read(rows).place.tolist() == list("abc")


# Folders and sets of files


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, str | bytes) else json.dumps(content))
    packed.seek(0)
    return packed


def test_a_takeout_with_journeys_only_falls_back_on_its_track():
    members = {
        "T/Aufzeichnungen.json": (FILES / "records_vague_fixes.json").read_text(),
        "T/2024/2024_MAI.json": {"timelineObjects": [{"activitySegment": {}}]},
        "T/Einstellungen.json": {"createdTime": "2020", "deviceSettings": [{"deviceTag": 1}]},
        "T/archive_browser.html": "<html>",
    }
    found = nextplace.inspect(zipped(members))
    assert len(found.checkins) == 1
    assert [file.rpartition("/")[2] for file in sorted(found.passed_over)] == [
        "Einstellungen.json",
        "archive_browser.html",
    ]
    members["T/Zeitachse.json"] = (FILES / "timeline_under_another_name/Zeitachse.json").read_text()
    found = nextplace.inspect(zipped(members))
    assert found.checkins.place.tolist() == ["office"]
    assert "Passed over  the stream/T/Aufzeichnungen.json" in str(found)


def test_statistics_and_outlines_beside_the_data_are_passed_over_by_name(caplog):
    outline = [feature([[[0, 0], [1, 1], [0, 1]]], "Polygon"), feature([1, 2], place="city")]
    others = {
        "city_checkins.json": {"num_checkins": 3, "num_users": 1},
        "city_overpass.geojson": {"features": outline},
        "counts.json": [1, 2],
        "empty.csv": "",
        "stats.csv": "users,1\nplaces,2\n",
    }
    checkins = nextplace.read(zipped({"city_checkins.csv": STATIONS} | others))
    assert (len(checkins), len(checkins.friends)) == (3, 0)
    assert all(name in caplog.text for name in others)


@pytest.mark.parametrize("part", [STATIONS.partition("\n")[2], STATIONS.replace("time", "zeit")])
def test_a_part_with_a_faulty_header_is_not_passed_over(part):
    with pytest.raises(NextplaceError, match=r"b\.csv: found no time column"):
        nextplace.read(zipped({"a.csv": STATIONS, "b.csv": part}))


def test_the_loggers_folders_name_the_users(tmp_path):
    shutil.copytree(FILES / "geolife", tmp_path / "g")
    (tmp_path / "g/Data/901/labels.txt").write_text("Start Time\tEnd Time\tTransportation Mode\n")
    assert nextplace.read(tmp_path / "g").users.tolist() == ["901", "902"]
    lines = (FILES / "two_stays.rec").read_text() + '2024-05-06T08:00:00Z\tlwt\t{"_type":"lwt","tst":1}\n'
    store = zipped({f"store/rec/{user}/phone/2024-05.rec": lines for user in ("ann", "bo")})
    assert nextplace.read(store).user.tolist() == ["ann", "bo"] * 2
    messages = [
        json.loads(line.split("\t")[2]) | {"topic": "owntracks/cy/phone"} for line in lines.splitlines()
    ]
    for document in (messages, {"count": 11, "data": messages}):
        assert read(json.dumps(document)).user.tolist() == ["cy"] * 2


@pytest.mark.parametrize("end", ["\r", "\r\n"])
@pytest.mark.parametrize(
    "file", ["two_stays.rec", "two_stays.gpx", "geolife/Data/901/Trajectory/20240506070000.plt"]
)
def test_a_loggers_line_ends_and_the_callers_zone_change_nothing(file, end):
    text = end * (not file.endswith("plt")) + (FILES / file).read_text().replace("\n", end)
    assert clocks(read(text, timezone="Asia/Shanghai")) == "07:10 07:25"


GPX = (FILES / "two_stays.gpx").read_text()


def test_planned_routes_are_passed_over(caplog):
    planned = '<trk><trkseg><trkpt lat="1" lon="2"/>' + '<trkpt lat="1" lon="3"/>' * 9 + "</trkseg></trk>"
    members = {"a.gpx": GPX.replace("<trk>", planned + "<trk>"), "plan.gpx": f"<gpx>{planned}</gpx>"}
    assert clocks(nextplace.read(zipped(members))) == "07:10 07:25"
    assert "plan.gpx" in caplog.text
    assert "(points: 10)" in caplog.text


def test_two_peoples_tracks_are_not_read_as_one():
    assert len(nextplace.read(zipped({"phone.gpx": GPX, "watch.gpx": GPX}))) == 2
    with pytest.raises(NextplaceError, match=r"ann\.gpx: it is far from .*bo\.gpx at the same time"):
        nextplace.read(zipped({"ann.gpx": GPX, "bo.gpx": GPX.replace('lat="50.', 'lat="40.')}))


def test_gpx_waypoints_are_visits_and_a_broken_file_is_named():
    text = (
        '<gpx version="1.1"><wpt lat="50.1" lon="8.6"><time>2024-05-06T07:00:00Z</time><name>Hut</name></wpt>'
    )
    checkins = read(text + "</gpx>")
    assert (clocks(checkins), checkins.places.name.tolist()) == ("07:00", ["Hut"])
    with pytest.raises(NextplaceError, match="not valid GPX"):
        read(text)


def test_a_layouts_rule_holds_however_its_files_are_given(tmp_path):
    dyna = "dyna_id,type,time,entity_id,location\n,trajectory,2012-05-02T09:10:00Z,12,v1\n"
    geo = 'geo_id,type,coordinates,venue_category_id\nv1,Point,"[-73.99,40.73]",4bf5\n'
    first = read(dyna, places=io.StringIO(geo))
    later = read_later(io.StringIO(dyna), Log(first), remembered=first.reading)
    assert clocks(first) == clocks(later) == "13:10"

    named = tmp_path / "dataset_WWW_Checkins_anonymized.txt"
    named.write_text("12\tv1\tWed May 02 13:10:45 +0000 2012\t-240\n")
    (tmp_path / "dataset_WWW_friendship_old.txt").write_text("12\t77\n")
    (tmp_path / "dataset_WWW_friendship_new.txt").write_text("12\t88\n")
    for source in (named, tmp_path, sorted(tmp_path.iterdir())):
        assert nextplace.read(source).users.tolist() == ["12", "77"]
