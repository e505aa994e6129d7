"""The protocols by name, and the two that are not tied to a paper."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError
from nextplace.evaluation import paper_protocols as papers
from nextplace.evaluation.filters import frequent, keep
from nextplace.evaluation.split import Split
from nextplace.models.contract import Settings, latest_share
from nextplace.util.arrays import Ints, grouped

TRAIN, VALIDATION, TEST = range(3)
PARTS = {"train": TRAIN, "val": VALIDATION, "valid": VALIDATION, "validation": VALIDATION, "test": TEST}
DAY = 86_400


def chronological(checkins: Checkins, settings: Settings, seed: int) -> Split:
    """Every row after the first 80% is a case. New users and new places stay in."""
    size = len(checkins)
    known = size * 4 // 5
    validation = np.append(latest_share(known), np.zeros(size - known, bool))
    train = (np.arange(size) < known) & ~validation
    return Split(checkins, train, validation, np.ones(size, bool), np.arange(known, size))


def getnext(checkins: Checkins, settings: Settings, seed: int) -> Split:
    """The last check-in of each test session, where its user and place are among the training targets."""
    removed: dict[str, int] = {}
    notes: tuple[str, ...] = ()
    if "split" not in checkins.labels:
        checkins = keep(checkins, frequent(checkins.place_code, 10), "place has under 10 check-ins", removed)
        checkins = keep(checkins, frequent(checkins.user_code, 10), "user has under 10 check-ins", removed)
    part = _parts(checkins)
    session = _sessions(checkins, part)
    if "session" not in checkins.labels:
        paired = frequent(session, 2)
        checkins = keep(checkins, paired, "alone in its session", removed)
        part, session = part[paired], session[paired]
    if checkins.time[part != TEST].max(initial=0) > checkins.time[part == TEST].min(initial=2**62):
        notes = ("The file's split is not by time, so weights see visits later than some cases.",)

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
    labels = checkins.labels["split"]
    names = [*(str(name).lower() for name in labels.categories), ""]
    part = np.array([PARTS.get(name, -1) for name in names])[labels.codes]
    if (part < 0).any():
        found = names[labels.codes[np.argmin(part)]]
        raise NextplaceError(f"The split column holds {found!r}. Its values must be: {', '.join(PARTS)}.")
    return np.asarray(part)


def _sessions(checkins: Checkins, part: Ints) -> Ints:
    """A number for each row's session. No session spans two users or two parts."""
    if "session" in checkins.labels:
        session = checkins.labels["session"].codes.astype(np.int64)
    else:
        previous, order = checkins.previous_rows(), grouped(checkins.user_code)
        session = np.empty(len(checkins), np.int64)
        session[order] = np.cumsum((checkins.time - checkins.time[previous] > DAY)[order])
    return np.unique((session * len(checkins.users) + checkins.user_code) * 3 + part, return_inverse=True)[1]


class Protocol(NamedTuple):
    split: Callable[[Checkins, Any, int], Split]  # takes the log, the protocol's settings and a seed
    settings_type: type[Settings] = Settings
    per_user: bool = False  # its cases reach back into the early part of a log
    unsampled: Mapping[str, Any] = {}  # the settings under which it ranks all places


PROTOCOLS = {
    "chronological": Protocol(chronological),
    "getnext": Protocol(getnext),
    "mactp": Protocol(papers.mactp, papers.MactpRules, per_user=True),
    "eagru": Protocol(papers.eagru, papers.EagruRules, per_user=True, unsampled={"unvisited": 0}),
}


def protocol_named(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise NextplaceError(f"There is no protocol {name!r}. Choose from: {', '.join(PROTOCOLS)}.")
    return PROTOCOLS[name]
