"""The roles that a column can have, and the names that each goes by."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

from nextplace.errors import NextplaceError, spelled
from nextplace.readers.audit import shown

_NOUNS = (
    "station stop dock merchant branch outlet restaurant hotel kiosk attraction facility building room "
    "clinic museum retailer establishment premises"
)
PLACE_NOUNS = _NOUNS.split()
_BARE_NOUNS = [noun for noun in PLACE_NOUNS if noun != "stop"]  # which may be a time


def _of_places(*endings: str, nouns: Iterable[str] = PLACE_NOUNS) -> str:
    return " ".join(noun + ending for noun in nouns for ending in endings)


_CODES = ("id", "code", "no", "number", "key")
_USUAL_NOUNS = ("place", "venue", "poi", "location", "spot", "store", "shop", "site")

# Names are compared once `normalised`. Those after a bar count only when none before it is present.
_SPELLINGS = {
    "user": "user userid uid person personid customer customerid visitor visitorid member memberid usrid "
    "userid1 user1 usera | username deviceid device clientid accountid individualid participantid",
    "place": "place placeid venue venueid poi poiid locationid locid spotid storeid shopid businessid "
    f"| location loc spot store shop itemid siteid | {_of_places(*_CODES)} "
    f"{_of_places(*_CODES[1:], nouns=_USUAL_NOUNS)} | site {_of_places('', nouns=_BARE_NOUNS)}",
    "time": "time timestamp datetime checkintime checkintimestamp checkedinat visittime visitedat utctime "
    "timeutc utctimestamp timestamputc datetimeutc localtime timestampms unixtime epoch ts startedat "
    "starttime arrivaltime arrivedat | createdat trackedat recordedat",
    "date": "date checkindate visitdate localdate utcdate | day",
    "lat": "lat latitude venuelat venuelatitude placelat poilat locationlat locationlatitude "
    f"| {_of_places('lat', 'latitude')}",
    "lon": "lon lng long longitude venuelon venuelng venuelongitude placelon placelng poilon poilng "
    f"locationlon locationlng locationlongitude | {_of_places('lon', 'lng', 'long', 'longitude')}",
    "point": "point geom geometry | coordinates wkt center",
    "category": "category categoryname venuecategory venuecategoryname placecategory poicategory poicatname "
    "| categoryid venuecategoryid cat placetype venuetype",
    "name": "placename venuename poiname locationname spotname storename shopname businessname | name",
    "utc_offset_minutes": "utcoffsetminutes utcoffset timezoneoffset tzoffset offsetminutes "
    "timezoneoffsetminutes | timezone tz tzname timezonename timezoneid",
    "session": "session sessionid | trajectoryid trajid trailid",
    "split": "split",
    "scored": "scored",
    "end": "finishedat endedat endtime leavingdatetime departuretime leftat | end",
    "accuracy": "accuracy horizontalaccuracy accuracym accuracymeters accuracymetres gpsaccuracy | acc",
    "friend": "friend friendid userid2 user2 userb",
    "closed": "closed isclosed permanentlyclosed",
}
ROLES = tuple(role for role in _SPELLINGS if role != "closed")
PLACE_ROLES = ("place", "lat", "lon", "point", "category", "name", "closed")
_OFTEN_VALUES = frozenset(
    [*_BARE_NOUNS, "site", "end", "closed"]
)  # such as a category, so no sign of a header
_MEANING = {
    spelling: (role, tier)
    for role, spellings in _SPELLINGS.items()
    for tier, group in enumerate(spellings.split("|"))
    for spelling in group.split()
}


@lru_cache(maxsize=4096)
def normalised(name: str) -> str:
    """A column's name without case, punctuation, a RecBole type, or a unit or zone in brackets."""
    aside = r":(token|float)(_seq)?$|[(\[](°|deg|degrees|(utc|gmt) ?([-+][\d:]+)?)[)\]]$"
    bare = re.sub(aside, "", name.strip().casefold())
    return re.sub(r"[\W_]", "", bare)


def recognised(names: Iterable[str], named: Collection[str] = ()) -> int:
    """How many of these names mean something, counting those that the caller `named`."""
    known = {normalised(name) for name in named}
    return sum(
        name in _MEANING or name in known
        for name in {normalised(name[:100]) for name in names} - (_OFTEN_VALUES - known)
    )


def candidates(names: Sequence[str]) -> dict[str, list[int]]:
    """For each role, the positions of the columns that have the best claim to it."""
    claims: dict[str, dict[int, list[int]]] = {}
    for position, name in enumerate(names):
        if meaning := _MEANING.get(normalised(name)):
            claims.setdefault(meaning[0], {}).setdefault(meaning[1], []).append(position)
    return {role: tiers[min(tiers)] for role, tiers in claims.items()}


def assign(
    names: Sequence[str], roles: Collection[str], given: Mapping[str, str], implied: Mapping[str, str]
) -> dict[str, int]:
    """The position of each role's column. `given` names must exist; `implied` ones count where they do."""
    present = {normalised(name) for name in names} | {""}
    stated = {role: name for role, name in implied.items() if normalised(name) in present} | dict(given)
    found = {role: _named(names, str(name)) for role, name in stated.items() if role in roles and name != ""}
    taken = {position for positions in found.values() for position in positions}
    free = ["" if position in taken else name for position, name in enumerate(names)]
    found |= {role: each for role, each in candidates(free).items() if role in roles and role not in stated}
    if "lat" in found and "lon" in found:
        found.pop("point", None)
    if "place" in found:
        found["accuracy"] = found.get("accuracy", [])[:1]  # it hardly matters then, so do not ask which
        # As `station_name` goes with `station_id`.
        stem = re.sub(f"({'|'.join(_CODES)})$", "", normalised(names[found["place"][0]]))
        if "name" in roles and "name" not in found and "name" not in stated:
            found["name"] = [
                position for position, name in enumerate(free) if normalised(name) == f"{stem}name"
            ][:1]
        found = {role: positions for role, positions in found.items() if positions}
    for role, positions in found.items():
        if len(positions) > 1:
            rivals = [names[position] for position in positions]
            cure = f"Choose one, as in {naming({role: rivals[0]}, 'user' not in roles)}."
            raise NextplaceError(
                f"the columns {' and '.join(map(shown, rivals))} could each be the {role}. "
                + (cure if len(set(rivals)) == len(rivals) else "Rename or remove one.")
            )
    return {role: positions[0] for role, positions in found.items()}


def naming(columns: Mapping[str, str], of_places: bool = False) -> str:
    """The option that gives columns these roles, as the caller would type it."""
    quoted = {
        role: name if name.isidentifier() or not name else shown(name) for role, name in columns.items()
    }
    return spelled(
        "place_" * of_places
        + "columns={"
        + ", ".join(f"{role!r}: {shown(name)}" for role, name in columns.items())
        + "}",
        " ".join(f"--{'place-' * of_places}column {role}={name}" for role, name in quoted.items()),
    )


def listing(names: Sequence[str]) -> str:
    return f"Its columns are {', '.join(map(shown, names[:20]))}{', ...' * (len(names) > 20)}."


def _named(names: Sequence[str], wanted: str) -> list[int]:
    exact = [position for position, name in enumerate(names) if name == wanted]
    positions = exact or [
        position for position, name in enumerate(names) if normalised(name) == normalised(wanted)
    ]
    if not positions and wanted.isdecimal() and 0 < int(wanted[:9]) <= len(names):
        return [int(wanted) - 1]
    if not positions:
        raise NextplaceError(f"it has no column {shown(wanted)}. {listing(names)}")
    return positions
