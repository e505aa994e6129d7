"""Signs that a column names the place, though its own name is not a known one."""

import re

import numpy as np

from nextplace.data.places import numbered
from nextplace.readers.audit import shown
from nextplace.readers.columns.parser import ColumnParser
from nextplace.readers.roles import PLACE_NOUNS, naming
from nextplace.readers.values import is_empty, texts
from nextplace.util.arrays import Floats

# The last few may as well be the device or its maker, so they are never used unasked.
_NOUNS = "|".join(PLACE_NOUNS) + "|place|venue|poi|location|store|shop|site|gate|terminal|beacon|tower|vendor"
_CODE = "id|code|no|nr|num|number|key|ref|uuid|name"
_SAMPLE_ROWS = 10_000


def check_no_place_column(parser: ColumnParser, lat: Floats, lon: Floats) -> None:
    """Stop before places are formed from positions, if an unused column seems to tell them apart."""
    for name in parser.unused():
        words = " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
        named = re.fullmatch(rf"(?!is |has )(.* )?({_NOUNS}) ?({_CODE})?", words)
        if named or (re.fullmatch(rf".+ ({_CODE})", words) and _fixes_position(parser, name, lat, lon)):
            raise parser.audit.error(
                f"the column {shown(name)} seems to name the place. Pass {naming({'place': name})} to use "
                f"it, or {naming({'place': ''})} to form places from the positions."
            )


def _fixes_position(parser: ColumnParser, name: str, lat: Floats, lon: Floats) -> bool:
    """Whether the column has several values, and each comes again at the very same position."""
    cells = parser.table.cells[parser.table.names.index(name)][:_SAMPLE_ROWS]
    if cells.type.num_fields:
        return False
    with parser.naming_source():
        text = texts(cells)
    rows = np.flatnonzero(~is_empty(text) & ~np.isnan(lat[:_SAMPLE_ROWS]))
    _, first, code = np.unique(numbered(text)[0][rows], return_index=True, return_inverse=True)
    earlier = rows[first[code]]
    same = ((lat[rows] == lat[earlier]) & (lon[rows] == lon[earlier]))[rows != earlier]
    return bool(len(first) > 1 and len(same) and same.mean() > 0.9)
