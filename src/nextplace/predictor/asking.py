"""Users and raw histories, by the caller's ids, as queries."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.data.places import Places
from nextplace.errors import NextplaceError
from nextplace.log import Log, Queries, Visits
from nextplace.log.stamps import ROW_BITS
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.here import checked_in
from nextplace.predictor.options import PredictOptions, option
from nextplace.predictor.question_times import ask_when
from nextplace.util.arrays import UNKNOWN, Ints, Texts, grouped


class NamedQueries(NamedTuple):
    users: Texts  # what to call each query's user; None for an unnamed stranger
    queries: Queries
    foreign: Places | None  # a raw history's places that the log lacks, in the order of their codes
    pseudo_place: int | None  # the code, after all of those, of a `here` that is at no known place
    unknown: list[str]  # users who were named and are not in the log


def about(
    fitted: Fitted, options: PredictOptions, users: Texts | None, history: Checkins | None
) -> NamedQueries:
    """Queries for some users, for a raw history, or with neither for a stranger."""
    if history is None:
        return about_users(fitted, np.array([None]) if users is None else users, options)
    if users is not None and len(users) != 1:
        raise NextplaceError("A history goes with one user, or with none.")
    return about_history(fitted, history, None if users is None else users[0], options)


def about_users(fitted: Fitted, users: Texts, options: PredictOptions) -> NamedQueries:
    log = fitted.log
    codes = log.users.find(users)
    asked = _named(fitted, users, lambda at, now: log.ask(codes, at, now), options)
    return asked._replace(unknown=[user for user in users[codes == UNKNOWN] if user is not None])


def about_history(
    fitted: Fitted, history: Checkins, user: str | None, options: PredictOptions
) -> NamedQueries:
    """One query for each person in a history. Naming a user brings in what else the model knows of them."""
    log, people = fitted.log, np.unique(history.user_code)
    if len(people) > 1 and user is not None:
        people = people[history.users[people] == user]
        if not len(people):
            raise NextplaceError(f"The history is of several people, and {user!r} is not one of them.")
        history = history.select(history.user_code == people[0])
    if not len(people):
        return about_users(fitted, np.array([None]), options)._replace(users=np.array([user], object))
    names = history.users[people] if user is None else np.array([user], object)
    codes = np.full(len(people), UNKNOWN, np.int32) if user is None else log.users.find(names)

    order = grouped(history.user_code)
    visits, foreign = _visits(log, history, order)
    person = np.searchsorted(people, history.user_code[order])
    start = np.searchsorted(person, np.arange(len(people)))

    def ask(at: Ints, now: Ints) -> Queries:
        strangers = log.ask(np.full(len(people), UNKNOWN, np.int32), at, now)
        until = strangers.as_of >> ROW_BITS
        stop = start + np.bincount(person[visits.time < until[person]], minlength=len(people))
        offset = np.where(stop > start, visits.offset[stop - 1], strangers.offset)
        asked = strangers._replace(user=codes, start=start, stop=stop, offset=offset, history=visits)
        return asked._replace(now=np.maximum(asked.now, np.minimum(asked.last_seen(), until)))

    return _named(fitted, names, ask, options, foreign)


def _named(
    fitted: Fitted,
    users: Texts,
    ask: Callable[[Ints, Ints], Queries],
    options: PredictOptions,
    foreign: Places | None = None,
) -> NamedQueries:
    here, pseudo_place = options.here, len(fitted.log.catalogue.ids) + len(foreign or ())

    def ask_here(at: Ints, now: Ints) -> Queries:
        return ask(at, now) if here is None else checked_in(fitted, ask(at, now), *here, pseudo_place)

    queries, too_early = ask_when(fitted, ask_here, len(users), options.at, options.as_of)
    if too_early.any():
        user = users[too_early][0]
        raise NextplaceError(
            f"{option('at')} is before {option('as_of')}{'' if user is None else f' for {user!r}'}: the next "
            f"visit cannot come before the question. Give a later {option('at')}, or no {option('as_of')}."
        )
    queries = queries._replace(horizon=options.horizon)
    return NamedQueries(users, queries, foreign, None if here is None else pseudo_place, [])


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
