"""Ids that were mistyped, or that a spreadsheet has reformatted."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextplace.data.checkins import Checkins
from nextplace.data.places import numbered
from nextplace.errors import NextplaceError
from nextplace.readers.audit import shown
from nextplace.readers.values import Cells, matches


def restored_ids(ids: Cells, role: str, from_text: bool) -> Cells:
    """Undo what treating ids as numbers did to them, or refuse if digits are lost."""
    if not pc.any(pc.match_substring(ids, ".")).as_py():
        return ids
    rounded = matches(ids, r"^\d\.\d+E\+\d\d$")
    if rounded.any():
        raise NextplaceError(
            f"the {role} {shown(ids[int(rounded.argmax())])} is an id that was rounded as a number. "
            "Export the ids again, as text."
        )
    if from_text and matches(ids, r"^(|-?(0|[1-9]\d*)(\.0+)?)$").all():
        return pc.replace_substring_regex(ids, r"\.0+$", "")
    return ids


def id_warnings(checkins: Checkins) -> Iterator[str]:
    """Signs of such ids. Ids are opaque, so these are told of and never corrected."""
    places = checkins.places
    for kind, ids in (("users", checkins.users), ("places", places.ids), ("categories", places.categories)):
        text = pa.array(ids, pa.string())
        if not len(ids) or pc.all(pc.ascii_is_decimal(text)).as_py():
            continue
        code, _ = numbered(pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(text, "NFKC")), "."))
        alike = ids[code == np.bincount(code).argmax()]
        if len(alike) > 1:
            yield f"{shown(alike[0])} and {shown(alike[1])} look alike, but are read as different {kind}."
        blanks = ids[matches(text, r"^(NULL|null|NaN|nan|None|N/A|n/a)$")]
        if len(blanks) and kind != "categories":
            yield f"{shown(blanks[0])} is read as one of the {kind}. If it means none, empty those cells."
        if matches(text, r"^[1-9]\d{0,2}([,. ]\d{3})*$|^0$").all():
            example = shown(max(ids, key=len))
            yield f"Ids of {kind} such as {example} seem to have thousands separators, which are kept."
    if len(checkins.friends) and not np.isin(checkins.friends, checkins.user_code).any():
        yield "No id in the friendships is that of a user with check-ins."
