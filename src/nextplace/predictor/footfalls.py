"""`footfall` and its options, checked once for the library, the command and the service."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextplace.data.places import CATEGORY
from nextplace.errors import NextplaceError
from nextplace.log import NO_TIME
from nextplace.models import forecaster
from nextplace.models.footfall import Counts, Footfall
from nextplace.predictor.answers import BATCH_ROWS, AnswerTable
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.options import as_horizon, option, seconds_in, wall_clock
from nextplace.predictor.place_choice import PlaceChoice
from nextplace.predictor.place_lookup import PlaceLookup
from nextplace.predictor.question_times import GivenTimes
from nextplace.util.arrays import Arrays, Ints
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


def footfall(fitted: Fitted, options: FootfallOptions, most_rows: int | None = None) -> Iterator[AnswerTable]:
    """The table in parts of bounded size, by id and then by time. There is always one."""
    forecaster(fitted.model, fitted.name)
    log, by_category = fitted.log, options.by == "category"
    if by_category and len(log) and not fitted.facts[CATEGORY]:
        raise NextplaceError(f"{option('by')} category needs categories, and this model's places have none.")
    places, now, notices = options.places.find(fitted, options.as_of, (CATEGORY,) * by_category)
    model = Footfall(log, log.end + 1 if now == NO_TIME else now, options.horizon, options.every)
    codes, series = np.unique(log.catalogue.category[places] if by_category else places, return_inverse=True)
    if most_rows is not None and (rows := len(codes) * model.periods) > most_rows:
        raise NextplaceError(
            f"The answer would have {rows:,} rows, and the limit is {most_rows:,}. Name fewer places, "
            "shorten horizon, lengthen every, or use the command `nextplace footfall`."
        )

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
            yield AnswerTable(_columns(counts, options.by, facts), notices)
            advance(1)


def _parts(series: Ints, size: int) -> list[slice]:
    """Runs of about this many places, which split no category."""
    starts = np.unique(np.searchsorted(series, series[::size])).tolist() or [0]
    return list(map(slice, starts, [*starts[1:], len(series)]))


def _columns(counts: Counts, by: str, facts: Arrays) -> Arrays:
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
