"""Scoring the model on a sample of the check-ins that arrive, before they are stored."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.models.metrics import scores
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.scoring import SHOWN_METRICS, counting_models, first_rows, ranks_at_end
from nextplace.server.metrics import Metrics
from nextplace.util.arrays import Ints
from nextplace.util.jobs import Failure, attempt
from nextplace.util.progress import notice

TIME_SHARE = 0.08
"""Scoring may take this share of the time that writes take."""
MOST_CASES = 16
"""From one batch."""


class ScoreSampler:
    """Writes earn time, and a batch is sampled when all the time spent so far has been earned."""

    def __init__(self, fitted: Fitted, metrics: Metrics) -> None:
        self._counting, self._metrics = counting_models(fitted.log), metrics
        self._random = np.random.default_rng(0)
        self._owed_seconds = self._spent_seconds = 0.0
        self._sample = dict[str, Ints]()

    def warm_up(self, fitted: Fitted) -> None:
        if len(log := fitted.log):
            for model in self._counting.values():
                model.rank(log, log.ask(log.user[:1]), 1)

    def ask(self, fitted: Fitted, batch: Checkins) -> None:
        """Call it inside `writing`, before the batch is added."""
        if self._owed_seconds <= 0:
            asked = time.perf_counter()
            found = attempt(self._ranks, fitted, batch)
            if isinstance(found, Failure):  # a counter is not worth a refused write
                notice(f"Could not score a sample of check-ins: {type(found.error).__name__}.")
            else:
                self._sample = found
            self._spent_seconds = time.perf_counter() - asked

    @contextmanager
    def writing(self, started: float) -> Iterator[None]:
        """A sample counts once the block has stored its batch, so a resent one counts once."""
        self._sample, self._spent_seconds = {}, 0.0
        yield
        spent = self._spent_seconds
        for model, rank in self._sample.items():
            self._metrics.scored.labels(model).inc(len(rank))
            values = scores(rank)
            for metric in SHOWN_METRICS:
                self._metrics.score.labels(model, metric).inc(values[metric].sum())
        earned = TIME_SHARE * (time.perf_counter() - started - spent)
        self._owed_seconds = max(self._owed_seconds + spent - earned, 0)

    def _ranks(self, fitted: Fitted, batch: Checkins) -> dict[str, Ints]:
        rows = np.sort(self._random.permutation(first_rows(fitted.log, batch))[:MOST_CASES])
        models = self._counting | {fitted.name: fitted.model}
        return ranks_at_end(fitted.log, models, batch, rows) if len(rows) else {}
