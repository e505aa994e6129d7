"""Each model's figures, as means over its seeds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nextplace.evaluation.grading import Outcome
from nextplace.evaluation.intervals import Bootstrap
from nextplace.evaluation.split import KINDS, SILENCES, Split
from nextplace.models import COUNTING
from nextplace.models.metrics import METRICS, calibration_error, means
from nextplace.util.arrays import Bools, Floats, Ints

FAVOURITES = "favourites"
VS_FAVOURITES, VS_COUNTING = "vs_favourites", "vs_best_counting"
WITHOUT_SHARED = "acc@1_without_shared_id"


def summarise(runs: Mapping[str, Sequence[Outcome]], split: Split) -> dict[str, dict[str, Any]]:
    """By model. A figure that does not apply, such as calibration without probabilities, is None."""
    ranks = {name: np.stack([run.rank for run in each]) for name, each in runs.items()}
    results = {name: _figures(each, ranks[name], split) for name, each in runs.items()}
    bootstrap = Bootstrap(ranks, split.checkins.user_code[split.cases])
    counting = [name for name in COUNTING if name in results]
    best = {
        m: max((results[name][m], -at, name) for at, name in enumerate(counting))[2]
        for m in METRICS
        if counting
    }
    for name, result in results.items():
        result[VS_FAVOURITES] = {
            metric: bootstrap.difference(name, FAVOURITES, metric)._asdict()
            for metric in METRICS
            if FAVOURITES in results
        }
        result[VS_COUNTING] = {
            metric: {"model": rival, **bootstrap.difference(name, rival, metric)._asdict()}
            for metric, rival in best.items()
        }
    return results


def top_guesses(outcome: Outcome, cases: Bools | bool = True) -> tuple[Floats, Bools]:
    """The probability of each top guess that has one, and whether it was right."""
    given = ~np.isnan(outcome.probability) & cases
    return outcome.probability[given], outcome.rank[given] == 1


def costs(runs: Sequence[Any], by_seed: Sequence[Mapping[str, Any]], cases: int) -> dict[str, Any]:
    """What every task says of a model's runs: their times, and how the figures vary with the seed."""
    seconds = mean_of(run.predict_seconds for run in runs)
    values = {metric: [seed[metric] for seed in by_seed] for metric in by_seed[0] if len(runs) > 1}
    return {
        "fit_seconds": mean_of(run.fit_seconds for run in runs),
        "queries_per_second": cases / seconds if seconds else None,
        "seeds": len(runs),
        "std": {m: float(np.std(each, ddof=1)) for m, each in values.items() if None not in each} or None,
        "by_seed": [{"seed": run.seed, **figures} for run, figures in zip(runs, by_seed, strict=True)],
    }


def _figures(runs: Sequence[Outcome], rank: Ints, split: Split) -> dict[str, Any]:
    def guesses(cases: Bools | bool = True) -> list[tuple[Floats, Bools]]:
        return [each for run in runs if split.is_open and len((each := top_guesses(run, cases))[0])]

    def among(cases: Bools) -> dict[str, Any]:
        return {"cases": int(cases.sum()), **means(rank[:, cases])}

    return {
        **means(rank),
        **_without_shared_id(rank, split),
        "calibration_error": mean_of(calibration_error(*each) for each in guesses()),
        **costs(runs, [means(run.rank) for run in runs], len(split.cases)),
        "slices": {name: among(cases) for name, cases in _groups(KINDS, split.kinds)},
        "silences": {
            name: among(cases) | {"top_probability": mean_of(float(p.mean()) for p, _ in guesses(cases))}
            for name, cases in _groups(SILENCES, split.silences)
        },
    }


def _without_shared_id(rank: Ints, split: Split) -> dict[str, float]:
    """Acc@1 when a hit on the id that stands for many places counts as a miss."""
    if split.shared_id is None:
        return {}
    named = split.checkins.places.ids[split.checkins.place_code[split.cases]] != split.shared_id
    return {WITHOUT_SHARED: float(((rank == 1) & named).mean())}


def _groups(names: Iterable[str], group: Ints | None) -> Iterator[tuple[str, Bools]]:
    """The groups that have cases."""
    if group is not None:
        yield from ((name, group == at) for at, name in enumerate(names) if at in group)


def mean_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
