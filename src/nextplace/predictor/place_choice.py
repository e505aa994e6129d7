"""The places that an audience or a footfall is of: by id, by category, in a circle, or all."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from nextplace.data.places import CATEGORY, NEVER, POSITION
from nextplace.errors import NextplaceError
from nextplace.log import NO_TIME
from nextplace.log.stamps import stamps
from nextplace.predictor.filters import NO_CHECKINS, known_from, of_categories, place_codes, places_within
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.options import as_circle, as_column, listed, option
from nextplace.predictor.question_times import GivenTimes, instant_at, stale_notices
from nextplace.predictor.shards import Shards
from nextplace.predictor.shards.routing import narrowed
from nextplace.util.arrays import Ints, Texts


class ChosenPlaces(NamedTuple):
    codes: Ints  # int32, distinct; open, and known at `now`
    now: int  # a time, or NO_TIME for the log's end
    notices: list[str]  # if there is no place, one says why


@dataclass(frozen=True)
class PlaceChoice:
    """A place must pass all that are given."""

    place: Texts | None = None
    category: Texts | None = None
    circle: tuple[float, float, float] | None = None

    @classmethod
    def parse(cls, place: Any, category: Any, near: Any, radius_km: float | None) -> Self:
        return cls(
            None if place is None else as_column(place, "place"),
            None if category is None else as_column(category, "category"),
            as_circle(near, radius_km),
        )

    def by_shard(self, shards: Shards, as_of: GivenTimes) -> tuple[dict[int, Self], GivenTimes]:
        """The choice for each shard that may hold such a place, and one instant for them all."""
        concerned = np.ones(shards.count, bool)
        for kind, ids in (("place", self.place), ("category", self.category)):
            if ids is not None:
                held = shards.holders(kind, ids).any(axis=1)
                concerned = (
                    concerned & held if (concerned & held).any() else concerned & (concerned.cumsum() == 1)
                )
        choices = {
            number: replace(
                self,
                place=narrowed(shards, number, "place", self.place),
                category=narrowed(shards, number, "category", self.category),
            )
            for number in np.flatnonzero(concerned).tolist()
        }
        if len(choices) > 1 and as_of.local[0]:
            instants = shards.map(_instant, [(*each, as_of) for each in choices.items()])
            now = next((now for now, found in instants if found), as_of.seconds[0])
            as_of = GivenTimes(np.array([now]), np.array([False]))
        return choices, as_of

    def find(self, fitted: Fitted, as_of: GivenTimes, facts: tuple[int, ...] = ()) -> ChosenPlaces:
        """The places that pass and have these facts. With no zone, `as_of` is read on their clock."""
        log, notices, passing = fitted.log, list[str](), dict[str, Ints]()
        if not len(log):
            return ChosenPlaces(np.zeros(0, np.int32), NO_TIME, [f"The list is empty: {NO_CHECKINS}."])
        for name, ids in (("place", self.place), ("category", self.category)):
            if ids is not None:
                passing[name] = _named(fitted, name, ids, notices)
        if self.circle is not None:
            passing["near"] = places_within(fitted, *self.circle, "near")
        codes, *others = passing.values() or [np.arange(len(log.catalogue.ids))]
        for other in others:
            codes = np.intersect1d(codes, other, assume_unique=True)

        now = instant_at(fitted, as_of, codes if passing else codes[:0])
        facts += (CATEGORY,) * (self.category is not None) + (POSITION,) * (self.circle is not None)
        known = codes[known_from(log, codes, list(facts)) < stamps(NEVER if now == NO_TIME else now)]
        closed = log.catalogue.closed[known] == 1
        if not len(codes):
            names = " and ".join(map(option, passing))
            notices.append(f"The list is empty: no place of the model passes {names}.")
        elif not len(known):
            notices.append("The list is empty: no such place was known at that time.")
        elif closed.all() or (closed.any() and self.place is not None):
            names = listed(log.catalogue.ids.texts[known[closed]])
            notices.append(f"Passed over {names}: a closed place has no audience or footfall.")
        if not closed.all():
            notices += stale_notices(fitted, np.array([now]))
        return ChosenPlaces(known[~closed].astype(np.int32), now, notices)


def said_once(notices: Iterable[str], empty: bool) -> list[str]:
    """The notices of several shards. That one of them found nothing is no news if another did."""
    said = list(dict.fromkeys(notices))
    causes = [text for text in said if text.startswith("The list is empty")]
    return [text for text in said if text not in causes[empty:]]


def _instant(shards: Shards, job: tuple[int, PlaceChoice, GivenTimes]) -> tuple[int, bool]:
    number, choice, as_of = job
    codes, now, _ = choice.find(shards.fitted(number), as_of)
    return now, len(codes) > 0


def _named(fitted: Fitted, name: str, ids: Texts, notices: list[str]) -> Ints:
    """A question about nothing that the model holds is likelier a mistake than a wish for an empty list."""
    said = list[str]()
    codes = place_codes(fitted.log, ids, name, said) if name == "place" else of_categories(fitted, ids, said)
    if said and not len(codes):
        hint = said[0].rpartition("not in the model.")[2] or f" Name a {name} that it holds."
        raise NextplaceError(f"{option(name)}: the model has no {name} {listed(ids)}.{hint}")
    notices += said
    return codes
