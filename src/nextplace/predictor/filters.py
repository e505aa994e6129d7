"""Which places may be listed: `among`, `category`, `near`, `exclude`, `new_only` and `closed`."""

import difflib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nextplace.data.geography import EARTH_RADIUS_KM, haversine_km
from nextplace.data.places import CATEGORY, POSITION
from nextplace.errors import NextplaceError
from nextplace.log import Log, Queries
from nextplace.log.stamps import BEGINNING, END, stamps
from nextplace.models.contract import Model, Ranking, Scope
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.options import PredictOptions, listed, option
from nextplace.util.arrays import UNKNOWN, Bools, Ints, Texts

NO_CHECKINS = "the model holds no check-ins"

_BATCH_ENTRIES = 1 << 21
"""How many pairs of a query and a place are held at once."""
WIDE = 1000
"""A filter that passes more places than this is first tried on the unfiltered list."""
_WIDE_DEPTH = 100


@dataclass(frozen=True)
class PlaceFilter:
    new_only: bool
    allowed: Ints | None  # None for every place
    known_from: Ints | None  # for each of those, the stamp that made it and the facts filtered on known
    excluded: Ints
    why_none: str = ""  # if no place at all is allowed

    @classmethod
    def of(cls, fitted: Fitted, options: PredictOptions, hidden: Sequence[int], notices: list[str]) -> Self:
        """The options in the log's codes. `hidden` places are left out like those of `exclude`."""
        log, passing, facts = fitted.log, dict[str, Ints](), []
        if options.among is not None:
            passing["among"] = place_codes(log, options.among, "among", notices)
        if options.category is not None:
            passing["category"] = of_categories(fitted, options.category, notices)
            facts.append(CATEGORY)
        if options.circle is not None:
            passing["near"] = places_within(fitted, *options.circle, "near")
            facts.append(POSITION)
        closed = log.catalogue.closed_codes
        excluded: Ints = np.append(closed, np.array(hidden, np.int32))
        if options.exclude is not None:
            excluded = np.append(excluded, place_codes(log, options.exclude, "exclude", notices))
        if not passing:
            return cls(options.new_only, None, None, excluded)

        allowed, applied = None, list[str]()
        for name, codes in passing.items():
            allowed = codes if allowed is None else np.intersect1d(allowed, codes, assume_unique=True)
            applied = [*applied, name] if len(codes) else [name]
            if not len(allowed):
                break
        assert allowed is not None
        which = "open place" if np.isin(allowed, closed).any() else "place"
        if len(allowed) and len(excluded):
            allowed = allowed[~np.isin(allowed, excluded)]
            applied += ["exclude"] * (options.exclude is not None)
        why_none = (
            "" if len(allowed) else f"no {which} of the model passes {' and '.join(map(option, applied))}"
        )
        allowed = allowed.astype(np.int32)
        return cls(options.new_only, allowed, known_from(log, allowed, facts), excluded[:0], why_none)

    def rank(self, fitted: Fitted, queries: Queries, k: int) -> Ranking:
        """Each query's `k` likeliest places among those that pass."""
        if not queries.size or not len(fitted.log) or self.why_none:
            return Ranking(np.full((queries.size, k), UNKNOWN, np.int32), np.zeros((queries.size, k)))
        if self.allowed is None:
            return rank_excluding(fitted.model, fitted.log, queries, k, self.excluded, self.new_only)
        if len(self.allowed) <= WIDE or k > _WIDE_DEPTH:
            return self._rank_among(fitted, queries, k)
        # Offering every place costs time for each, and most lists can be filled from the likeliest.
        deep = fitted.model.rank(fitted.log, queries, _WIDE_DEPTH, Scope(self.new_only))
        since = np.full(max(self.allowed.max(), deep.place.max()) + 2, END)  # the last serves UNKNOWN
        since[self.allowed] = self.known_from
        place, probability = _struck(deep, since[deep.place] >= queries.as_of[:, None], k)
        if len(short := np.flatnonzero(place[:, -1] == UNKNOWN)):
            place[short], probability[short] = self._rank_among(fitted, queries.take(short), k)
        return Ranking(place, probability)

    def _rank_among(self, fitted: Fitted, queries: Queries, k: int) -> Ranking:
        assert self.allowed is not None and self.known_from is not None
        if self.known_from.max() < queries.as_of.min():
            return fitted.model.rank(fitted.log, queries, k, Scope(self.new_only, self.allowed[None]))
        order = np.argsort(self.known_from, kind="stable")  # so that the padding comes last
        allowed, since, parts = self.allowed[order], self.known_from[order], []
        for some in _batches(queries, len(allowed)):
            among = np.where(since < some.as_of[:, None], allowed, np.int32(UNKNOWN))
            parts.append(fitted.model.rank(fitted.log, some, k, Scope(self.new_only, among)))
        return Ranking.join(parts)

    def why_empty(self, fitted: Fitted, queries: Queries) -> list[str]:
        """For each of these queries, which got no place, the cause."""
        log = fitted.log
        if not len(log) or self.why_none:
            return [self.why_none if len(log) else NO_CHECKINS] * queries.size
        allowed, since, passing = self.allowed, self.known_from, " that passes the filters"
        if allowed is None or since is None:
            allowed = np.setdiff1d(np.arange(len(log.catalogue.ids)), self.excluded)
            since, passing = known_from(log, allowed, []), passing * (len(allowed) < len(log.catalogue.ids))
        if not len(allowed):
            if len(log.catalogue.closed_codes):
                return ["every place of the model is closed or excluded"] * queries.size
            return [f"{option('exclude')} names every place of the model"] * queries.size
        by_place = np.full(max(allowed.max(), queries.history.place.max(initial=0)) + 1, END)
        by_place[allowed] = since
        existing = np.searchsorted(np.sort(since), queries.as_of)

        def cause(query: int) -> str:
            if not existing[query]:
                return f"no place{passing} was known at that time"
            own = np.unique(queries.history.place[queries.start[query] : queries.stop[query]])
            if self.new_only and (by_place[own] < queries.as_of[query]).sum() == existing[query]:
                return f"they have visited every place{passing}, and {option('new_only')} leaves those out"
            return f"{fitted.name} knows only the places of its fit, and none is left. Fit it again"

        return list(map(cause, range(queries.size)))


def rank_excluding(
    model: Model[Any],
    log: Log,
    queries: Queries,
    k: int,
    excluded: Ints,
    new_only: bool = False,
    depth: int = 0,
) -> Ranking:
    """Strike places out of longer lists, and look deeper only where that leaves too few.

    So the cost depends on how many of a user's likeliest places are excluded, not on how many there are.
    """
    if not len(excluded):
        return model.rank(log, queries, k, Scope(new_only))
    parts, deepest, depth = [], k + len(excluded), depth or k + min(len(excluded), k)
    for some in _batches(queries, depth):
        deep = model.rank(log, some, depth, Scope(new_only))
        place, probability = _struck(deep, np.isin(deep.place, excluded), k)
        short = np.flatnonzero((place[:, -1] == UNKNOWN) & (deep.place[:, -1] != UNKNOWN))
        if len(short) and depth < deepest:
            deeper = min(4 * depth, deepest)
            place[short], probability[short] = rank_excluding(
                model, log, some.take(short), k, excluded, new_only, deeper
            )
        parts.append(Ranking(place, probability))
    return Ranking.join(parts)


def _struck(deep: Ranking, struck: Bools, k: int) -> Ranking:
    """The first `k` of each list, less the entries marked."""
    kept = np.argsort(struck, axis=1, kind="stable")[:, :k]
    place = np.take_along_axis(np.where(struck, np.int32(UNKNOWN), deep.place), kept, axis=1)
    return Ranking(place, np.take_along_axis(np.where(struck, 0, deep.probability), kept, axis=1))


def known_from(log: Log, places: Ints, facts: list[int]) -> Ints:
    """The stamp after which each place exists and has these facts."""
    pool, start, size = log.by_place.lists
    first = np.where(size[places] > 0, pool[start[places]], END)
    since: Ints = np.where(log.catalogue.listed[places], BEGINNING, first)
    for fact in facts:
        since = np.maximum(since, stamps(log.catalogue.since[places, fact]))
    return since


def places_within(fitted: Fitted, lat: float, lon: float, radius_km: float, name: str) -> Ints:
    """The places in a circle, for the option of this name."""
    if not fitted.facts[POSITION]:
        raise NextplaceError(f"{option(name)} needs positions, and this model's places have none.")
    places = fitted.log.places
    reach = math.degrees(radius_km / EARTH_RADIUS_KM)
    band = np.flatnonzero((places.lat >= lat - reach) & (places.lat <= lat + reach))
    return band[haversine_km(lat, lon, places.lat[band], places.lon[band]) <= radius_km]


def place_codes(log: Log, ids: Texts, name: str, notices: list[str]) -> Ints:
    codes = log.catalogue.ids.find(ids)
    if UNKNOWN in codes:
        notices.append(f"{option(name)}: passed over {listed(ids[codes == UNKNOWN])}, not in the model.")
    return np.unique(codes[codes != UNKNOWN])


def of_categories(fitted: Fitted, wanted: Texts, notices: list[str]) -> Ints:
    if not fitted.facts[CATEGORY]:
        raise NextplaceError(f"{option('category')} needs categories, and this model's places have none.")
    places, folded = fitted.log.places, {each.casefold(): each for each in wanted}
    known = [each.casefold() for each in places.categories]
    present = set(known)
    if unknown := [key for key in folded if key not in present]:
        names = listed(np.array([folded[key] for key in unknown], object))
        alike = difflib.get_close_matches(unknown[0], known, 1)
        hint = f" Did you mean {places.categories[known.index(alike[0])]!r}?" if alike else ""
        notices.append(f"{option('category')}: passed over {names}, not in the model.{hint}")
    chosen = np.array([*(key in folded for key in known), False])  # the last serves UNKNOWN
    return np.flatnonzero(chosen[places.category])


def _batches(queries: Queries, width: int) -> Iterator[Queries]:
    size = max(_BATCH_ENTRIES // width, 1)
    return (queries.take(slice(start, start + size)) for start in range(0, queries.size, size))
