"""`audience` and its options, checked once for the library, the command and the service."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from nextplace.errors import NextplaceError, spelled
from nextplace.models import forecaster
from nextplace.models.audience import audience as likeliest_visitors
from nextplace.predictor.answers import AnswerTable
from nextplace.predictor.options import as_horizon, option, wall_clock
from nextplace.predictor.place_choice import PlaceChoice, said_once
from nextplace.predictor.question_times import GivenTimes
from nextplace.predictor.shards import Shards

DEFAULT_N = 100


@dataclass(frozen=True)
class AudienceOptions:
    places: PlaceChoice
    horizon: int
    n: int
    new_only: bool
    as_of: GivenTimes

    @classmethod
    def parse(
        cls,
        place: Any = None,
        category: Any = None,
        near: Any = None,
        radius_km: float | None = None,
        horizon: Any = None,
        n: int = DEFAULT_N,
        new_only: bool = False,
        as_of: Any = None,
    ) -> Self:
        places = PlaceChoice.parse(place, category, near, radius_km)
        if place is None and category is None and near is None:
            raise NextplaceError(
                f"Say whose audience to list, with {option('place')}, {option('category')} or "
                f"{option('near')}."
            )
        if not isinstance(n, Integral) or n < 1:
            raise NextplaceError(f"{spelled('n', '-n')} must be a whole number above 0, not {n!r}.")
        return cls(places, as_horizon(horizon), int(n), bool(new_only), GivenTimes.of(as_of, wall_clock()))


def audience(shards: Shards, options: AudienceOptions) -> AnswerTable:
    """The likeliest of each shard's likeliest."""
    choices, as_of = options.places.by_shard(shards, options.as_of)
    jobs = [(number, replace(options, places=choice, as_of=as_of)) for number, choice in choices.items()]
    parts = list(shards.map(_of_shard, jobs))
    user, probability = (
        np.concatenate([part.columns[name] for part in parts]) for name in ("user", "probability")
    )
    best = np.argsort(-probability, kind="stable")[: options.n]
    columns = {"user": user[best], "rank": np.arange(1, len(best) + 1), "probability": probability[best]}
    return AnswerTable(columns, said_once((text for part in parts for text in part.notices), not len(best)))


def _of_shard(shards: Shards, job: tuple[int, AudienceOptions]) -> AnswerTable:
    fitted, options = shards.fitted(job[0]), job[1]
    model, log = forecaster(fitted.model, fitted.name), fitted.log
    places, now, notices = options.places.find(fitted, options.as_of)
    user, probability = likeliest_visitors(
        log, model, places, now, options.horizon, options.n, options.new_only
    )
    if len(places) and not len(user):
        cause = "nobody had checked in by then"
        if options.new_only:
            cause = f"{option('new_only')} leaves out those who have been there, and nobody else is known"
        notices.append(f"The list is empty: {cause}.")
    return AnswerTable({"user": log.users.texts[user], "probability": probability}, notices)
