"""`footfall` and its options, checked once for the library, the command and the service."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextplace.data.ids import typed
from nextplace.data.places import CATEGORY
from nextplace.errors import NextplaceError
from nextplace.log import NO_TIME
from nextplace.models import forecaster
from nextplace.models.footfall import Counts, Footfall
from nextplace.predictor.answers import BATCH_ROWS, JOB_ROWS, AnswerTable
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.options import as_horizon, option, seconds_in, wall_clock
from nextplace.predictor.place_choice import PlaceChoice, said_once
from nextplace.predictor.place_lookup import PlaceLookup
from nextplace.predictor.question_times import GivenTimes
from nextplace.predictor.shards import Shards
from nextplace.predictor.shards.routing import by_id
from nextplace.util.arrays import Arrays, Bools, Ints, Texts
from nextplace.util.progress import progress
from nextplace.util.units import DAY, HOUR, MINUTE

_BATCH_PLACES = 1 << 14


@dataclass(frozen=True)
class FootfallOptions:
    horizon: int
    every: int
    places: PlaceChoice
    by: str
    as_of: GivenTimes

    @classmethod
    def parse(
        cls,
        horizon: Any = None,
        every: Any = None,
        place: Any = None,
        category: Any = None,
        near: Any = None,
        radius_km: float | None = None,
        by: str = "place",
        as_of: Any = None,
    ) -> Self:
        seconds = as_horizon(horizon)
        period = (HOUR if seconds % DAY else DAY) if every is None else seconds_in(every, "every", "1d")
        if period > seconds or period % HOUR or (period % DAY and DAY % period):
            raise NextplaceError(
                f"{option('every')} takes whole days, or 1, 2, 3, 4, 6, 8 or 12 hours, and no more than "
                f"{option('horizon')}, not {str(every)[:80]!r}."
            )
        if by not in ("place", "category"):
            raise NextplaceError(f"{option('by')} takes place or category, not {str(by)[:80]!r}.")
        places = PlaceChoice.parse(place, category, near, radius_km)
        return cls(seconds, int(period), places, by, GivenTimes.of(as_of, wall_clock()))


class _Forecast(NamedTuple):
    """Of some places or categories."""

    facts: Arrays  # their ids, and what is known of each
    counts: Counts

    def take(self, which: slice | Bools) -> Self:
        facts = {name: values[which] for name, values in self.facts.items()}
        return type(self)(facts, Counts._make(column[which] for column in self.counts))


def footfall(shards: Shards, options: FootfallOptions, most_rows: int | None = None) -> Iterator[AnswerTable]:
    """The table in parts of bounded size, by id and then by time. There is always one.

    Where the answer may be too large to hold, each shard's own places come first, and then the shared ones.
    """
    by, notices = options.by, list[str]()
    if shards.count == 1:
        for forecast in _forecasts(shards.fitted(), options, most_rows, notices):
            yield AnswerTable(_columns(forecast, by), notices)
        return
    choices, as_of = options.places.by_shard(shards, options.as_of)
    periods, sizes = -(-options.horizon // options.every), shards.sizes()
    large = most_rows is None and by == "place" and options.places.place is None
    jobs = [
        (number, replace(options, places=choice, as_of=as_of), most_rows, part, count if large else 0)
        for number, choice in choices.items()
        for count in [1 + large * sizes[number].places * periods // JOB_ROWS]
        for part in range(count)
    ]
    shared, empty = list[_Forecast](), True
    with progress("Forecasting", len(jobs)) as advance:
        for tables, forecasts, said in shards.map(_of_shard, jobs):
            yield from (AnswerTable(columns, []) for columns in tables)
            shared, empty = [_summed(shards, by, shared + forecasts)], empty and not tables
            _check_rows(len(shared[0].facts[by]) * periods, most_rows)
            notices += said
            advance(1)
    size = len(shared[0].facts[by])
    notices, step = said_once(notices, empty and not size), BATCH_ROWS // periods
    for start in range(0, max(size, 1), step):
        yield AnswerTable(_columns(shared[0].take(slice(start, start + step)), by), notices)


def _of_shard(
    shards: Shards, job: tuple[int, FootfallOptions, int | None, int, int]
) -> tuple[list[Arrays], list[_Forecast], list[str]]:
    """Finished rows, and forecasts to add to others'. With a `count`, it does one of so many parts."""
    number, options, most_rows, part, count = job
    tables, shared, notices = [], [], list[str]()
    wanted = (lambda ids: by_id(ids, count) == part) if count > 1 else None
    for forecast in _forecasts(shards.fitted(number), options, most_rows, notices, wanted):
        ids = forecast.facts[options.by]
        own = shards.holders("place", ids).sum(axis=0) == 1 if count else np.zeros(len(ids), bool)
        tables += [_columns(forecast.take(own), options.by)] if own.any() else []
        shared.append(forecast.take(~own))
    return tables, shared, notices


def _summed(shards: Shards, by: str, parts: list[_Forecast]) -> _Forecast:
    facts = {name: np.concatenate([part.facts[name] for part in parts]) for name in parts[0].facts}
    counts = Counts._make(map(np.concatenate, zip(*(part.counts for part in parts), strict=True)))
    series, _ = pd.factorize(typed(facts[by], shards.id_types.get(by)), sort=True)
    first = np.unique(series, return_index=True)[1]
    return _Forecast({name: values[first] for name, values in facts.items()}, counts.summed(series))


def _check_rows(rows: int, most_rows: int | None) -> None:
    if most_rows is not None and rows > most_rows:
        raise NextplaceError(
            f"The answer would have {rows:,} rows, and the limit is {most_rows:,}. Name fewer places, "
            "shorten horizon, lengthen every, or use the command `nextplace footfall`."
        )


def _forecasts(
    fitted: Fitted,
    options: FootfallOptions,
    most_rows: int | None,
    notices: list[str],
    wanted: Callable[[Texts], Bools] | None = None,
) -> Iterator[_Forecast]:
    forecaster(fitted.model, fitted.name)
    log, by_category = fitted.log, options.by == "category"
    if by_category and len(log) and not fitted.facts[CATEGORY]:
        raise NextplaceError(f"{option('by')} category needs categories, and this model's places have none.")
    places, now, said = options.places.find(fitted, options.as_of, (CATEGORY,) * by_category)
    places = places if wanted is None else places[wanted(log.catalogue.ids.texts[places])]
    notices += said
    model = Footfall(log, log.end + 1 if now == NO_TIME else now, options.horizon, options.every)
    codes, series = np.unique(log.catalogue.category[places] if by_category else places, return_inverse=True)
    _check_rows(len(codes) * model.periods, most_rows)

    ids = (log.catalogue.categories if by_category else log.catalogue.ids).texts[codes]
    order = pc.sort_indices(pa.array(fitted.typed(options.by, ids))).to_numpy() if len(ids) else series
    series = np.argsort(order)[series]
    by_series = np.argsort(series, kind="stable")
    places, series, ids = places[by_series], series[by_series], ids[order]
    parts = _parts(series, min(_BATCH_PLACES, BATCH_ROWS // model.periods))
    with progress("Forecasting", len(parts)) as advance:
        for part in parts:
            some, row = np.unique(series[part], return_inverse=True)
            counts = model.of(places[part], row)
            facts = {"category": ids[some]} if by_category else PlaceLookup(fitted).describe(places[part])
            yield _Forecast(facts, counts)
            advance(1)


def _parts(series: Ints, size: int) -> list[slice]:
    """Runs of about this many places, which split no category."""
    starts = np.unique(np.searchsorted(series, series[::size])).tolist() or [0]
    return list(map(slice, starts, [*starts[1:], len(series)]))


def _columns(forecast: _Forecast, by: str) -> Arrays:
    facts, counts = dict(forecast.facts), forecast.counts
    periods, offset, (low, high) = counts.visits.shape[1], counts.offset.astype(np.int64), counts.interval()
    return {
        by: facts.pop(by).repeat(periods),
        "start": (counts.start + MINUTE * offset[:, None]).ravel().astype("datetime64[s]"),
        "visits": counts.visits.ravel(),
        "low": low.ravel(),
        "high": high.ravel(),
        "utc_offset_minutes": offset.repeat(periods),
        **{name: values.repeat(periods) for name, values in facts.items()},
    }
