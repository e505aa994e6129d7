"""The settings to search, which each `Settings` class declares in `SEARCH`, and Optuna's proposals for them.

A tuple is a range and a list is a set of choices. A subclass adds to what its parents declare.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from nextplace.errors import require
from nextplace.experiments.tuning.study import Trial
from nextplace.models.contract import Settings

Space = Mapping[str, Any]


def search_space(kind: type[Settings], fixed: Collection[str] = ()) -> dict[str, Any]:
    declared = {
        key: values for each in kind.__mro__[::-1] for key, values in vars(each).get("SEARCH", {}).items()
    }
    return {key: values for key, values in declared.items() if key not in fixed}


def propose(space: Space, known: Sequence[Trial], seed: int, number: int) -> dict[str, Any]:
    """Settings for one trial. They depend on the arguments alone, so a search can resume anywhere."""
    optuna = require("optuna", "tune")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    distributions = {key: _distribution(optuna.distributions, values) for key, values in space.items()}
    sampler = optuna.samplers.TPESampler(
        seed=int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
    )
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for trial in known:
        if all(_within(trial.settings[key], values) for key, values in space.items()):
            # A failure scores nothing, which steers the search away from it.
            params, value = trial.settings, trial.score or 0.0
            study.add_trial(
                optuna.trial.create_trial(params=params, distributions=distributions, value=value)
            )
    return dict(study.ask(distributions).params)


def _distribution(kinds: Any, values: Any) -> Any:
    if isinstance(values, list):
        return kinds.CategoricalDistribution(values)
    low, high = values
    whole = isinstance(low, int) and isinstance(high, int)
    return (kinds.IntDistribution if whole else kinds.FloatDistribution)(low, high, log=high >= 10 * low > 0)


def _within(value: Any, values: Any) -> bool:
    return (
        value in values if isinstance(values, list) else value is not None and values[0] <= value <= values[1]
    )
