"""Users and raw histories, by the caller's ids, as queries."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.data.places import Places
from nextplace.errors import NextplaceError
from nextplace.log import NO_TIME, Log, Queries, Visits
from nextplace.log.stamps import ROW_BITS
from nextplace.predictor.clock import ask_at
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.options import listed
from nextplace.util.arrays import UNKNOWN, Ints, Texts, grouped


class Asked(NamedTuple):
    users: Texts  # what to call each query's user; None for an unnamed stranger
    queries: Queries
    foreign: Places | None = None  # a raw history's places that the log lacks, in the order of their codes


def about_users(fitted: Fitted, users: Texts, at: datetime | None, notices: list[str]) -> Asked:
    log = fitted.log
    codes = log.users.find(users)
    unknown = [user for user in users[codes == UNKNOWN] if user is not None]
    if unknown:
        names = listed(np.array(unknown, object))
        notices.append(f"Unknown user {names}: predicting as for a stranger with no history.")
    return Asked(users, ask_at(fitted, lambda times: log.ask(codes, times), len(users), at))


def about_history(fitted: Fitted, history: Checkins, user: str | None, at: datetime | None) -> Asked:
    """One query for each person in a history. Naming a user brings in what else the model knows of them."""
    log, people = fitted.log, np.unique(history.user_code)
    if len(people) > 1 and user is not None:
        people = people[history.users[people] == user]
        if not len(people):
            raise NextplaceError(f"The history is of several people, and {user!r} is not one of them.")
        history = history.select(history.user_code == people[0])
    if not len(people):
        return about_users(fitted, np.array([None]), at, [])._replace(users=np.array([user], object))
    names = history.users[people] if user is None else np.array([user], object)
    codes = np.full(len(people), UNKNOWN, np.int32) if user is None else log.users.find(names)

    order = grouped(history.user_code)
    visits, foreign = _visits(log, history, order)
    person = np.searchsorted(people, history.user_code[order])
    start = np.searchsorted(person, np.arange(len(people)))

    def ask(times: Ints) -> Queries:
        earlier = (times[person] == NO_TIME) | (visits.time < times[person])
        stop = start + np.bincount(person[earlier], minlength=len(people))
        strangers = log.ask(np.full(len(people), UNKNOWN, np.int32), times)
        offset = np.where(stop > start, visits.offset[stop - 1], strangers.offset)
        asked = Queries(codes, start, stop, strangers.as_of, strangers.now, times, offset, visits)
        ended = np.minimum(asked.last_seen(), asked.as_of >> ROW_BITS)
        return asked._replace(now=np.maximum(asked.now, ended))

    return Asked(names, ask_at(fitted, ask, len(people), at), foreign)


def _visits(log: Log, history: Checkins, order: Ints) -> tuple[Visits, Places]:
    """A history in the log's codes. What the log knows of a place goes before what the history says."""
    catalogue, given = log.catalogue, history.places
    code = catalogue.ids.propose(given.ids)
    foreign = code >= len(catalogue.ids)
    lat, lon = given.lat.copy(), given.lon.copy()
    category = np.append(catalogue.categories.propose(given.categories), np.int32(UNKNOWN))[given.category]

    known = np.flatnonzero(~foreign)
    located = known[~np.isnan(catalogue.lat[code[known]])]
    lat[located], lon[located] = catalogue.lat[code[located]], catalogue.lon[code[located]]
    categorised = known[catalogue.category[code[known]] != UNKNOWN]
    category[categorised] = catalogue.category[code[categorised]]

    place = history.place_code[order]
    facts = (lat[place], lon[place], category[place])
    return Visits(
        code[place], history.time[order], history.offset[order], history.duration[order], *facts
    ), given.subset(foreign)
