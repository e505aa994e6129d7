"""Cutting a city out of a log."""

import json

import numpy as np
import pytest
from logs import frame, friends

import nextplace
from nextplace import NextplaceError
from nextplace.data.cities import cut

LON = [1.0, 5.0, 10.0, 20.0, 179.5, -179.5, np.nan]
WORLD = nextplace.read(frame(range(7), range(7), range(7), lat=5.0, lon=LON), friends=friends(7))


def square(low, high):
    return [[low, low], [high, low], [high, high], [low, high], [low, low]]


@pytest.mark.parametrize(("box", "places"), [("0, 1, 9, 10", "p0 p1 p2"), ((0, 179, 9, -179), "p4 p5")])
def test_a_box_keeps_its_edges_and_may_cross_the_date_line(box, places):
    city = cut(WORLD, box)
    assert list(city.to_frame().place) == list(city.places.ids) == places.split()
    assert len(city.friends) == len(city) - 1 == len(city.users) - 1
    assert city.dropped["outside the area"] == 7 - len(city)


def test_polygons_have_holes_and_come_in_any_wrapping(tmp_path):
    ring = {"type": "Polygon", "coordinates": [square(0, 10), square(4, 6)]}
    island = {"type": "MultiPolygon", "coordinates": [[[[19, 4], [21, 4], [20, 6], [19, 4]]]]}
    features = [{"type": "Feature", "geometry": each} for each in (ring, island, None)]
    (tmp_path / "area").write_text(
        json.dumps({"type": "FeatureCollection", "features": features}), "utf-8-sig"
    )
    assert list(cut(WORLD, within=tmp_path / "area").places.ids) == ["p0", "p2", "p3"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<kml>", "Cannot read"),
        ("[" * 100_000, "Cannot read"),
        ('{"type": "Polygon", "coordinates": [[1, 2]]}', "Cannot read"),
        ('{"type": "Point", "coordinates": [1, 5]}', "no Polygon"),
        (json.dumps({"type": "Polygon", "coordinates": [square(4e5, 5e5)]}), "WGS 84"),
        (json.dumps({"type": "Polygon", "coordinates": [square(40, 50)]}), "lie in the box 5,-179.5,5,179.5"),
    ],
    ids=range(6),
)
def test_a_bad_area_is_named(text, message, tmp_path):
    (tmp_path / "area").write_text(text)
    with pytest.raises(NextplaceError, match=message):
        cut(WORLD, within=tmp_path / "area")


@pytest.mark.parametrize("box", ["1,2,3", "9,0,1,5", "-95.8,29.5,-95,30.1", "a,b,c,d"])
def test_a_bad_box_is_named(box):
    with pytest.raises(NextplaceError, match="SOUTH,WEST,NORTH,EAST"):
        cut(WORLD, box)
