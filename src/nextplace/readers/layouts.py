"""Published layouts: how to know each one, and its own rules."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from nextplace.readers.roles import normalised

ONE_PERSON = "me"
"""The user of a table that has no user column."""


@dataclass(frozen=True)
class Layout:
    name: str
    columns: Mapping[str, str] = field(default_factory=dict)  # role -> name, where names would mislead
    holds: Literal["places", "friends"] | None = None
    times: Literal["utc", "local"] | None = None  # "utc" if they have no zone; "local" whatever they say
    one_person: bool = False
    stays: bool = False  # each row is a visit, and one with no place id is placed by its position
    track: bool = False  # each row is a GPS fix
    note: str = ""


TABLE = Layout("table")
SNAP = Layout("SNAP Gowalla or Brightkite")
PAIRS = Layout("pairs of friends", holds="friends")
LIBCITY = Layout("LibCity", {"user": "entity_id", "time": "time"})
LIBCITY_FOURSQUARE = Layout("LibCity Foursquare", LIBCITY.columns, times="local")
RECBOLE = Layout("RecBole")
GETNEXT = Layout(
    "GETNext",
    {"time": "UTC_time", "utc_offset_minutes": "timezone", "category": "POI_catname"},
    times="utc",
)
_TRACKINTEL_FIXES = Layout("trackintel fixes", times="utc")
_HINDSIGHT = "is ignored: it was clustered with hindsight, and perhaps for each user apart."

_BY_HEADER = [
    ("poiid poicatid utctime trajectoryid", GETNEXT),
    ("userid venueid venuecategoryid timezoneoffset utctimestamp", Layout("Foursquare TSMC2014")),
    ("userid placeid datetime lat lon city category", Layout("Weeplaces")),
    ("trailid userid venueid venuecity timestamp", Layout("Massive-STEPS")),
    ("dynaid entityid time", LIBCITY),
    ("geoid coordinates", Layout("LibCity places", {"place": "geo_id"}, holds="places")),
    (
        "relid originid destinationid",
        Layout("LibCity relations", {"user": "origin_id", "friend": "destination_id"}, holds="friends"),
    ),
    ("sourceid targetid", Layout("edges", {"user": "source_id", "friend": "target_id"}, holds="friends")),
    (
        "userid startedat finishedat geom",
        Layout("trackintel", {"place": ""}, times="utc", stays=True, note=f"Any location_id {_HINDSIGHT}"),
    ),
    *((f"userid trackedat {position}", _TRACKINTEL_FIXES) for position in ("geom", "geometry", "latitude")),
    ("lat lng datetime cluster", Layout("scikit-mobility", note=f"The cluster column {_HINDSIGHT}")),
    ("lat lng datetime uid", Layout("scikit-mobility")),
]

_NUMBER = r"-?\d+(\.\d+)?([eE][-+]?\d+)?"
_FOURSQUARE_TIME = r"\w{3} \w{3} \d\d \d\d:\d\d:\d\d [-+]\d{4} \d{4}"
_BY_SHAPE = [
    (rf"\w+\t\d{{4}}-[-\d]+T[:\d]+Z\t{_NUMBER}\t{_NUMBER}\t\w+", "user time lat lon place", SNAP),
    (
        rf"\w+\t\w+\t\w+\t[^\t]*\t{_NUMBER}\t{_NUMBER}\t-?\d+\t{_FOURSQUARE_TIME}",
        "user place category_id category lat lon utc_offset_minutes time",
        Layout("Foursquare TSMC2014"),
    ),
    (
        rf"\w+\t\w+\t{_FOURSQUARE_TIME}\t-?\d+",
        "user place time utc_offset_minutes",
        Layout("Foursquare TIST2015 or WWW2019"),
    ),
    (
        rf"\w+\t{_NUMBER}\t{_NUMBER}\t[^\t]*\t[A-Z]{{2}}",
        "place lat lon category country",
        Layout("Foursquare venues", holds="places"),
    ),
]

# Files that are published as a set: the name of the check-ins, then those of their places and friendships.
_SETS = [
    (r"(.*)_totalCheckins\.txt(\.gz)?", None, r"\1_edges.txt"),
    (r"(dataset_TIST2015)_Checkins\.txt(\.gz)?", r"\1_POIs.txt", None),
    (r"(dataset_WWW|raw)_Checkins_anonymized\.txt(\.gz)?", "raw_POIs.txt", "dataset_WWW_friendship_old.txt"),
    (r"weeplace_checkins\.csv(\.gz)?", None, "weeplace_friends.csv"),
    (r"(.*)\.dyna(\.gz)?", r"\1.geo", r"\1.rel"),
    (r"(.*)\.inter(\.gz)?", r"\1.item", r"\1.net"),
]
# Files of those sets that must not be read with them.
_UNUSED = {
    r".*_TIST2015_Cities\.txt": "a list of cities",
    r".*_friendship_new\.txt": "friendships that were made after the check-ins",
}
_DEGREES = r"-?\d{1,3}\.\d+"
_PLACE_LIST = (rf"[^\t]+\t{_DEGREES}\t{_DEGREES}(\t.*)?", "place lat lon", Layout("places", holds="places"))
_MARKS = [(frozenset(marks.split()), layout) for marks, layout in _BY_HEADER]


def by_header(names: Sequence[str]) -> Layout:
    present = {normalised(name) for name in names}
    typed = any(name.endswith(":token") for name in names)
    return next((layout for marks, layout in _MARKS if marks <= present), RECBOLE if typed else TABLE)


def by_shape(rows: Sequence[Sequence[str]], place_list: bool) -> tuple[list[str], Layout] | None:
    """The column names and layout of rows that have no header, if most have a published shape."""
    lines = ["\t".join(cell.strip() for cell in row) for row in rows if any(row)]
    headless_list = place_list and re.fullmatch(_PLACE_LIST[0], lines[0])  # else its names may be its own
    for shape, names, layout in [*_BY_SHAPE, _PLACE_LIST] if headless_list else _BY_SHAPE:
        if 2 * sum(bool(re.fullmatch(shape, line)) for line in lines) > len(lines):
            return names.split(), layout
    return None


def why_unused(name: str) -> str | None:
    """Why a file of a published set is left out, if it is."""
    return next(
        (why for pattern, why in _UNUSED.items() if re.fullmatch(rf"(?i){pattern}(\.gz)?", name)), None
    )


def companions(path: Path, friends: bool) -> list[Path]:
    """The files beside a published file of check-ins that hold its places and, if wanted, friendships."""
    found = []
    for pattern, places_name, friends_name in _SETS:
        if match := re.fullmatch(pattern, path.name):
            for name in filter(None, (places_name, friends_name if friends else None)):
                choices = [path.with_name(match.expand(name) + suffix) for suffix in ("", ".gz")]
                found += [choice for choice in choices if choice.is_file()][:1]
    return found
