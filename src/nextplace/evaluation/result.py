"""What a backtest found."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nextplace.arrays import Floats, Ints
from nextplace.evaluation.metrics import MISS, calibration_error, difference_intervals, means
from nextplace.evaluation.split import KINDS, Split

YARDSTICK = "favourites"


class Outcome(NamedTuple):
    """One model's answers, case by case."""

    rank: Ints  # of the true place
    predicted: Ints  # the top guess, or UNKNOWN
    probability: Floats  # of the top guess
    predict_seconds: float
    fit_seconds: float = 0.0


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    protocol: str
    time_known: bool
    split: Split
    outcomes: Mapping[str, Outcome]

    def to_dict(self) -> dict[str, Any]:
        """Everything but the single cases, ready for JSON."""
        return {
            "protocol": self.protocol,
            "time_known": self.time_known,
            "cases": len(self.split.cases),
            "fingerprint": self.split.fingerprint,
            "removed": {**self.split.checkins.dropped, **self.split.removed},
            "notes": list(self.split.notes),
            "results": {name: self._summary(outcome) for name, outcome in self.outcomes.items()},
        }

    def cases(self) -> pd.DataFrame:
        """A row per model and case, in time order. `rank` is empty where the true place was not listed."""
        log, rows = self.split.checkins, self.split.cases
        asked = {
            "user": log.users[log.user[rows]],
            "time": pd.to_datetime(log.time[rows], unit="s", utc=True),
            "place": log.places.ids[log.place[rows]],
        }
        tables = [
            pd.DataFrame({"model": name, **asked}).assign(
                rank=pd.arrays.IntegerArray(outcome.rank, outcome.rank == MISS),
                predicted=np.append(log.places.ids, "")[outcome.predicted],
                probability=outcome.probability,
            )
            for name, outcome in self.outcomes.items()
        ]
        return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)

    def _summary(self, outcome: Outcome) -> dict[str, Any]:
        user, kinds = self.split.checkins.user[self.split.cases], self.split.kinds
        differences = difference_intervals(outcome.rank, self.outcomes[YARDSTICK].rank, user)
        return {
            **means(outcome.rank),
            "calibration_error": calibration_error(outcome.probability, outcome.rank == 1),
            "fit_seconds": outcome.fit_seconds,
            "queries_per_second": len(user) / outcome.predict_seconds,
            f"vs_{YARDSTICK}": {
                metric: {"difference": mean, "interval": None if np.isnan(low) else [low, high]}
                for metric, (mean, low, high) in differences.items()
            },
            "slices": {
                name: {"cases": int((kinds == kind).sum()), **means(outcome.rank[kinds == kind])}
                for kind, name in enumerate(KINDS)
                if (kinds == kind).any()
            },
        }
