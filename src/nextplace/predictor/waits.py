"""`when`: the time of each user's next check-in."""

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError
from nextplace.log import NO_TIME
from nextplace.models import forecaster
from nextplace.models.forecasts import EDGES, WEEK_HOURS, Waits
from nextplace.predictor.answers import Predictions, why_nobody
from nextplace.predictor.asking import about
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.options import PredictOptions
from nextplace.predictor.question_times import stale_notices_of
from nextplace.util.arrays import Arrays, Texts
from nextplace.util.units import DAY, HOUR, MINUTE, WEEK

QUANTILES = {"median": 0.5, "low": 0.1, "high": 0.9}
WITHIN = {"within_hour": HOUR, "within_day": DAY, "within_week": WEEK}


def when(
    fitted: Fitted,
    options: PredictOptions,
    users: Texts | None = None,
    history: Checkins | None = None,
    seen_only: bool = False,
) -> Predictions:
    """A row for each of some users, or of a raw history's. `seen_only` passes over those with no past."""
    model = forecaster(fitted.model, fitted.name)
    if (options.at.seconds != NO_TIME).any():
        raise NextplaceError("when predicts the time of the visit, so it takes no column 'at'. Drop it.")
    asked = about(fitted, options, users, history)
    passed_over = (asked.queries.stop == asked.queries.start) & seen_only
    query = np.flatnonzero(~passed_over & (len(fitted.log) > 0))
    queries = asked.queries.take(query)
    waits = Waits(np.zeros((0, len(EDGES) - 1)), np.ones((0, WEEK_HOURS)))
    if queries.size:
        waits = model.waits(fitted.log, queries)

    clock = (queries.now + MINUTE * queries.offset.astype(np.int64)).astype("datetime64[s]")
    columns: Arrays = {"user": asked.users[query]}
    for name, share in QUANTILES.items():
        seconds = np.ceil(waits.quantile(share))
        columns[name] = clock + np.where(np.isinf(seconds), np.nan, seconds).astype("timedelta64[s]")
    columns |= {name: waits.chance_within(seconds) for name, seconds in WITHIN.items()}
    columns["utc_offset_minutes"] = queries.offset.astype(np.int64)
    notices = [] if asked.queries.size and len(fitted.log) else [why_nobody(fitted)]
    notices += stale_notices_of(fitted, queries)
    empty = [(user, "they had not checked in by then") for user in asked.users[passed_over]]
    return Predictions(columns, query, notices, asked.queries.size, asked.unknown, empty)
