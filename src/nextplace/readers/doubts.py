"""Signs that ids were mistyped or reformatted. Ids are opaque, so these are told of and never corrected."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextplace.data.checkins import Checkins
from nextplace.data.places import numbered
from nextplace.readers.account import shown
from nextplace.readers.cells import matches


def doubts(checkins: Checkins) -> Iterator[str]:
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
