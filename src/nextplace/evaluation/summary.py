"""One model's figures, as means over its seeds."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from nextplace.evaluation.intervals import difference_intervals
from nextplace.evaluation.outcome import Outcome
from nextplace.evaluation.split import KINDS, Split
from nextplace.models.metrics import METRICS, calibration_error, means
from nextplace.util.arrays import Bools, Floats

YARDSTICK = "favourites"
VERSUS = f"vs_{YARDSTICK}"


def summarise(runs: Sequence[Outcome], split: Split, yardstick: Outcome | None) -> dict[str, Any]:
    """A figure that does not apply, such as the calibration of a model without probabilities, is None."""
    rank, user = np.stack([run.rank for run in runs]), split.checkins.user_code[split.cases]
    by_seed = [means(run.rank) for run in runs]
    spread = {m: float(np.std([seed[m] for seed in by_seed], ddof=1)) for m in METRICS if len(runs) > 1}
    differences = difference_intervals(rank, yardstick.rank, user) if yardstick else {}
    guesses = [top_guesses(run) for run in runs if split.is_open]
    seconds = _mean(run.predict_seconds for run in runs)
    return {
        **means(rank),
        "calibration_error": _mean(calibration_error(p, hit) for p, hit in guesses if len(hit)),
        "fit_seconds": _mean(run.fit_seconds for run in runs),
        "queries_per_second": len(user) / seconds if seconds else None,
        "seeds": len(runs),
        "std": spread or None,
        "by_seed": [{"seed": run.seed, **figures} for run, figures in zip(runs, by_seed, strict=True)],
        VERSUS: {
            metric: {"difference": mean, "interval": None if np.isnan(low) else [low, high]}
            for metric, (mean, low, high) in differences.items()
        },
        "slices": {
            name: {"cases": int((split.kinds == kind).sum()), **means(rank[:, split.kinds == kind])}
            for kind, name in enumerate(KINDS)
            if (split.kinds == kind).any()
        },
    }


def top_guesses(outcome: Outcome) -> tuple[Floats, Bools]:
    """The probability of each top guess that has one, and whether it was right."""
    given = ~np.isnan(outcome.probability)
    return outcome.probability[given], outcome.rank[given] == 1


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
