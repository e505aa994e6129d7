"""Fitting a model on check-ins, or anew on all that another one holds."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError
from nextplace.log import Log
from nextplace.models import create
from nextplace.models.contract import Training
from nextplace.predictor import store
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.removals import new_id
from nextplace.util.arrays import Arrays


def fit_replica(
    source: store.Replica | Callable[[], Checkins],
    model: str | None,
    settings: Mapping[str, Any],
    seed: int,
    device: str,
    checkpoint: Path | None,
    weights: Arrays | None = None,
) -> store.Replica:
    """Check-ins are read in here, so that a wrong setting shows first and a removal meanwhile counts.

    With `weights`, which another shard has learned, the model takes those and learns nothing.
    """
    began, seen = time.time_ns(), {} if checkpoint is None else store.latest_removal_beside(checkpoint)
    if isinstance(source, store.Replica):
        with source.lock:
            state = source.state
            old, checkins, arrived = state.fitted, state.fitted.checkins(), state.fitted.arrivals()
        seen |= {path: link.version.removal for path, link in state.links.items()}
        name = model or old.name
        if name == old.name:
            settings = old.model.settings.for_refit(settings)
        learner, log = create(name, settings), Log(checkins)
        fitted = replace(old, name=name, model=learner, log=log, arrived=arrived, weights_id=new_id())
        state = replace(state, fitted=fitted, fitted_here=True)
    else:
        name = model or "ranker"
        learner, checkins = create(name, settings), source()
        log, arrived = Log(checkins), np.zeros(len(checkins), bool)
        fitted = Fitted(name, learner, log, checkins.reading, checkins.integer_ids, checkins.pending, arrived)
        state = store.WorkingCopy(fitted, began=began)
    del checkins
    if not len(log) and weights is None:
        raise NextplaceError("There are no check-ins to fit on.")
    training = Training.on(log, seed, device, checkpoint)
    if weights:
        learner.restore(weights)
    else:
        learner.fit(replace(training, withdrawn=partial(store.any_removal_since, seen)))
    return store.Replica(state)
