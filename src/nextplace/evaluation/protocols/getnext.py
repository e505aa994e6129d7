"""The benchmark of GETNext and STHGCN."""

import numpy as np
import pandas as pd

from nextplace.data.checkins import Checkins
from nextplace.evaluation.protocols.chronological import TEST, TRAIN, VALIDATION, labelled_parts, order_notes
from nextplace.evaluation.split import Split, frequent, keep
from nextplace.models.contract import Settings
from nextplace.util.arrays import Ints, grouped
from nextplace.util.units import DAY


def split(checkins: Checkins, settings: Settings, seed: int) -> Split:
    """The last check-in of each test session, where its user and place are among the training targets."""
    removed: dict[str, int] = {}
    if "split" not in checkins.labels:
        checkins = keep(checkins, frequent(checkins.place_code, 10), "place has under 10 check-ins", removed)
        checkins = keep(checkins, frequent(checkins.user_code, 10), "user has under 10 check-ins", removed)
    part = _parts(checkins)
    session = _sessions(checkins, part)
    if "session" not in checkins.labels:
        paired = frequent(session, 2)
        checkins = keep(checkins, paired, "alone in its session", removed)
        part, session = part[paired], session[paired]
    notes = order_notes(checkins, part)

    sessions = pd.Index(session)
    targets, last = sessions.duplicated(), ~sessions.duplicated(keep="last")
    learned = targets & (part == TRAIN)
    known = np.isin(checkins.user_code, checkins.user_code[learned]) & np.isin(
        checkins.place_code, checkins.place_code[learned]
    )
    asked = targets & last & (part == TEST)
    removed["would be a case, but user or place is not among the training targets"] = int(
        (asked & ~known).sum()
    )
    return Split(
        checkins, part == TRAIN, part == VALIDATION, targets, np.flatnonzero(asked & known), removed, notes
    )


def _parts(checkins: Checkins) -> Ints:
    size = len(checkins)
    if "split" not in checkins.labels:
        return np.searchsorted([size * 8 // 10, size * 9 // 10], np.arange(size), side="right")
    return labelled_parts(checkins)


def _sessions(checkins: Checkins, part: Ints) -> Ints:
    """A number for each row's session. No session spans two users or two parts."""
    if "session" in checkins.labels:
        session = checkins.labels["session"].codes.astype(np.int64)
    else:
        previous, order = checkins.previous_rows(), grouped(checkins.user_code)
        session = np.empty(len(checkins), np.int64)
        session[order] = np.cumsum((checkins.time - checkins.time[previous] > DAY)[order])
    return np.unique((session * len(checkins.users) + checkins.user_code) * 3 + part, return_inverse=True)[1]
