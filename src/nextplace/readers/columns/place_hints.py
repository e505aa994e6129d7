"""Signs that a column names the place, though its own name is not a known one."""

import re

import numpy as np

from nextplace.data.geography import haversine_km
from nextplace.data.places import numbered
from nextplace.readers.audit import shown
from nextplace.readers.columns.parser import ColumnParser
from nextplace.readers.roles import PLACE_NOUNS, naming
from nextplace.readers.values import is_empty, texts
from nextplace.util.arrays import Floats

# These may as well be a device, a maker or the user's own, so they are never used unasked.
_OTHER_NOUNS = (
    "place venue poi location spot store shop site business gate terminal beacon tower vendor cafe pub "
    "canteen supermarket mall cinema theatre theater stadium gym club school campus library hospital "
    "pharmacy office depot warehouse hub park parking garage airport charger atm landmark destination"
)
_NOUNS = "|".join([*PLACE_NOUNS, *_OTHER_NOUNS.split(), "(access|stop|charge|charging) ?point"])
_CODE = "id|code|no|nr|num|number|key|ref|uuid|name"
_SAMPLE_ROWS = 10_000
_SAME_PLACE_KM = 0.1


def check_no_place_column(parser: ColumnParser, lat: Floats, lon: Floats) -> None:
    """Stop before places are formed from positions, if a column seems to tell them apart."""
    label = [parser.audit.columns["name"]] if "name" in parser and not parser.table.layout.stays else []
    for name in label + parser.unused():
        words = " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
        named = re.fullmatch(rf"(?!is |has )(.* )?({_NOUNS}) ?({_CODE})?", words)
        may_be_id = re.fullmatch(rf".+ ({_CODE})|bssid", words) or (not name.isascii() and not words)
        if named or (may_be_id and _fixes_position(parser, name, lat, lon)):
            raise parser.audit.error(
                f"the column {shown(name)} seems to name the place. Pass {naming({'place': name})} to use "
                f"it, or {naming({'place': ''})} to form places from the positions."
            )


def _fixes_position(parser: ColumnParser, name: str, lat: Floats, lon: Floats) -> bool:
    """Whether a user has several of the column's values, and each comes again at its own position."""
    cells = parser.table.cells[parser.table.names.index(name)][:_SAMPLE_ROWS]
    if cells.type.num_fields:
        return False
    with parser.naming_source():
        text = texts(cells)
        user = numbered(texts(parser["user"][:_SAMPLE_ROWS]))[0] if "user" in parser else np.zeros(len(text))
    rows = np.flatnonzero(~is_empty(text) & ~np.isnan(lat[:_SAMPLE_ROWS]))
    rows = rows[np.argsort(user[rows], kind="stable")]
    _, first, code = np.unique(numbered(text)[0][rows], return_index=True, return_inverse=True)
    changes = np.diff(code) != 0
    if not (changes & (np.diff(user[rows]) == 0)).any():
        return False
    earlier = rows[first[code]]
    km = haversine_km(lat[rows], lon[rows], lat[earlier], lon[earlier])[rows != earlier]
    # A phone's position varies within a place. So it does within a trip or a stay, but those never recur.
    recurs = changes.sum() >= len(first)
    return bool(len(km) and (km <= _SAME_PLACE_KM * recurs).mean() > 0.9)
