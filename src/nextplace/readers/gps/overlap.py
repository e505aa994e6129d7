"""Visits that two exports both hold."""

import numpy as np

from nextplace.data.places import numbered
from nextplace.readers.audit import Audit
from nextplace.readers.formats.exports import TIMELINE
from nextplace.readers.rows import Rows

_SAME_VISIT_SECONDS = 300


def without_overlap(rows: Rows, audit: Audit) -> Rows:
    """Less the visits that another export has. Takeout and a phone time the same visit a little apart."""
    if not any(table.layout.startswith(TIMELINE) for table in audit.visits):
        return rows
    place = numbered(rows["user"])[0].astype(np.int64) << 32 | numbered(rows["place"])[0]
    order = np.lexsort((rows["time"], place))
    same_place, other_file = np.diff(place[order]) == 0, np.diff(rows["table"][order]) != 0
    again = np.zeros(len(order), bool)
    again[order[1:]] = same_place & other_file & (np.diff(rows["time"][order]) <= _SAME_VISIT_SECONDS)
    return audit.drop(rows, "the same visit in another export", again)
