"""Published layouts and personal exports are known unaided. Every row here is invented."""

import gzip
import json
import zipfile

import pandas as pd
import pytest

import nextplace
from nextplace import NextplaceError

WHEN = "Wed May 02 13:10:45 +0000 2012"
INSTANT = pd.Timestamp("2012-05-02T13:10:45Z")
GEO = 'geo_id,type,coordinates{}\nv1,Point,"[-73.99,40.73]"{}\nv2,Point,"[-73.9,40.7]"{}\n'
DYNA = "dyna_id,type,time,entity_id,location\n,trajectory,2012-05-02T{}:10:45Z,12,v1\n"
TAKEOUT = {
    "timelineObjects": [
        {"activitySegment": {}},
        {
            "placeVisit": {
                "location": {"latitudeE7": 407300000, "longitudeE7": -739900000, "placeId": "v1"},
                "duration": {"startTimestampMs": "1335964245000"},
            }
        },
    ]
}


def segments(candidate, start="2012-05-02T09:10:45.000-04:00"):
    visits = [{"startTime": start, "visit": {"hierarchyLevel": n, "topCandidate": candidate}} for n in "01"]
    return [{"startTime": start, "activity": {}}, *visits]


IOS = {"placeID": "v1", "placeLocation": "geo:40.730000,-73.990000"}
ANDROID = {"placeId": "v1", "placeLocation": {"latLng": "40.73°, -73.99°"}}
SWARM = {"createdAt": "2012-05-02 13:10:45.000000", "timeZoneOffset": -240, "lat": 40.73, "lon": None}
VENUE = {"id": "v1", "location": {"lat": 40.73, "lng": -73.99}, "categories": [{"name": "Café"}]}

# For each: the layout's name, the files with the one to read first, and what it gives beyond the common row.
LAYOUTS = [
    (
        "SNAP",
        {
            "loc-brightkite_totalCheckins.txt.gz": "12\t2012-05-02T13:10:45Z\t40.73\t-73.99\tv1\n"
            f"12\t2012-05-01T13:10:45Z\t0.0\t0.0\t{'0' * 32}\n",
            "loc-brightkite_edges.txt.gz": "12\t77\n77\t12\n",
        },
        {"friends": 1},
    ),
    (
        "TSMC2014",
        {"nyc.txt": f'12\tv1\t4bf5\t"Café\t40.73\t-73.99\t-240\t{WHEN}\r\n'.encode("latin-1")},
        {"category": '"Café'},
    ),
    (
        "TSMC2014",
        {
            "nyc.csv": "userId,venueId,venueCategoryId,venueCategory,latitude,longitude,timezoneOffset,"
            f"utcTimestamp\n12,v1,4bf5,Café,40.73,-73.99,-240,{WHEN}\n"
        },
        {"category": "Café"},
    ),
    (
        "TIST2015",
        {
            "dataset_TIST2015_Checkins.txt": f"12\tv1\t{WHEN}\t-240\n",
            "dataset_TIST2015_POIs.txt": "v0\t1.5\t2.5\tBar\tGA\nv1\t40.73\t-73.99\tCafé\tUS\n",
        },
        {"category": "Café"},
    ),
    (
        "Weeplaces",
        {
            "weeplace_checkins.csv": "userid,placeid,datetime,lat,lon,city,category\n"
            '12,v1,2012-05-02T09:10:45,40.73,-73.99,,"Homes, Work"\n',
            "weeplace_friends.csv": "userid1,userid2\n12,77\n",
        },
        {"category": "Homes, Work", "friends": 1},
    ),
    (
        "Massive-STEPS",
        {
            "city_checkins.csv": "trail_id,user_id,venue_id,latitude,longitude,name,address,venue_category,"
            "venue_category_id,venue_category_id_code,venue_city,venue_city_latitude,venue_city_longitude,"
            'venue_country,timestamp\n2013_5,12,v1,40.73,-73.99,Corner,"1 A St, B",Café,4bf5,17,NY,40,-74,US,'
            "2012-05-02 09:10:45\n"
        },
        {"category": "Café", "name": "Corner", "session": "2013_5"},
    ),
    (
        "GETNext",
        {
            "NYC_val.csv": "user_id,POI_id,POI_catid,POI_catname,latitude,longitude,timezone,UTC_time,"
            "local_time,trajectory_id\n12,v1,4bf5,Café,40.73,-73.99,-240,2012-05-02 13:10:45+00:00,"
            "2012-05-02 09:10:45,12_1\n"
        },
        {"category": "Café", "session": "12_1", "split": "validation"},
    ),
    (
        "LibCity",
        {
            "a.dyna": DYNA.format(13),
            "a.geo": GEO.format("", "", ""),
            "a.rel": "rel_id,type,origin_id,destination_id\n0,usr,12,77\n1,geo,v1,v2\n",
        },
        {"friends": 1},
    ),
    (
        "LibCity Foursquare",
        {
            "a.dyna": DYNA.format("09"),
            "a.geo": GEO.format(",venue_category_id,venue_category_name", ",4bf5,Café", ",4bf6,Bar"),
        },
        {"category": "Café"},
    ),
    (
        "RecBole",
        {
            "a.inter": "user_id:token\tvenue_id:token\ttimezone_offset:float\ttimestamp:float\n"
            "12\tv1\t-240\t1335964245.0\n",
            "a.item": "venue_id:token\tvenue_category_name:token\tlatitude:float\tlongitude:float\n"
            "v1\tCafé\t40.73\t-73.99\n",
            "a.net": "source_id:token\ttarget_id:token\n12\t77\n",
        },
        {"category": "Café", "friends": 1},
    ),
    (
        "trackintel",
        {
            "stays.csv": "id;user_id;started_at;finished_at;geom;location_id\n"
            "0;12.0;2012-05-02 13:10:45;2012-05-02 14:00:00;POINT (-73.99 40.73);\n"
        },
        {"place": "geo:40.7300_-73.9900"},
    ),
    (
        "scikit-mobility",
        {
            "stops.json": [
                "TrajDataFrame",
                json.dumps(
                    {
                        "columns": ["uid", "lat", "lng", "datetime", "leaving_datetime", "cluster"],
                        "data": [[12, 40.73, -73.99, 1335964245 - 4 * 3600, 1335974245, 0]],
                    }
                ),
                {},
                ["datetime"],
            ]
        },
        {"place": "geo:40.7300_-73.9900"},
    ),
    (
        "Swarm",
        {"checkins1.json": {"items": [SWARM, SWARM | {"lng": -73.99, "venue": {"id": "v1", "name": "Bar"}}]}},
        {"user": "me", "name": "Bar"},
    ),
    (
        "Swarm",
        {
            "api.json": {
                "response": {
                    "checkins": {"items": [{"createdAt": 1335964245, "timeZoneOffset": -240, "venue": VENUE}]}
                }
            }
        },
        {"user": "me", "category": "Café"},
    ),
    ("Takeout", {"2012_MAY.json": TAKEOUT}, {"user": "me"}),
    ("Android", {"Timeline.json": {"semanticSegments": segments(ANDROID)}}, {"user": "me"}),
    ("iOS", {"location-history.json": segments(IOS)}, {"user": "me"}),
    (
        "iOS",
        {"location-history.json": segments(IOS | {"placeID": None})},
        {"user": "me", "place": "geo:40.7300_-73.9900"},
    ),
]


def saved(folder, files):
    for name, content in files.items():
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        data = text.encode() if isinstance(text, str) else text
        (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return [folder / name for name in files]


@pytest.mark.parametrize(("layout", "files", "more"), LAYOUTS, ids=[each[0] for each in LAYOUTS])
def test_a_layout_is_known(tmp_path, layout, files, more):
    paths = saved(tmp_path, files)
    common = {"user": "12", "place": "v1", "time": INSTANT, "lat": 40.73, "lon": -73.99, "friends": 0}
    for source in (paths[0], paths[::-1], tmp_path):
        found = nextplace.inspect(source)
        (row,) = found.checkins.to_frame().assign(friends=len(found.checkins.friends)).to_dict("records")
        assert layout in found.files[0].layout
        row.pop("end", None)
        assert row == common | {"utc_offset_minutes": -240} | more
        assert len(found.checkins.places) == 1  # a venue file does not tell of places still to come


def test_an_export_in_its_archive_with_a_phones_copy(tmp_path):
    with zipfile.ZipFile(tmp_path / "takeout.zip", "w") as archive:
        archive.writestr("Takeout/2012/2012_APRIL.json", json.dumps({"timelineObjects": []}))
        archive.writestr("Takeout/2012/2012_MAY.json", json.dumps(TAKEOUT))
        archive.writestr("Takeout/Settings.json", "{}")
        archive.writestr("Takeout/Records.json", "never opened")
    (phone,) = saved(tmp_path, {"phone.json": segments(IOS, "2012-05-02T09:11:30-04:00")})
    checkins = nextplace.read([tmp_path / "takeout.zip", phone])
    assert checkins.to_frame().time.tolist() == [INSTANT]
    assert checkins.dropped == {
        "a journey, not a visit": 2,
        "a nested visit": 1,
        "the same visit in another export": 1,
    }


def test_merged_revisits_are_refused(tmp_path):
    text = "user_id:token\titem_id:token\ttimestamp:float\tnum_repeat:float\n1\t2\t1335964245\t3\n"
    with pytest.raises(NextplaceError, match="not a sequence of visits"):
        nextplace.read(saved(tmp_path, {"a.inter": text}))
