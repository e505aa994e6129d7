"""The library's face: fit, predict, update, forget, save and load."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from threading import RLock
from typing import Any

import pandas as pd

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError
from nextplace.log import Log
from nextplace.models import create
from nextplace.models.contract import Model, Training
from nextplace.predictor import store
from nextplace.predictor.answers import answer, everyone
from nextplace.predictor.fitted import Fitted, Forgotten
from nextplace.predictor.options import DEFAULT_K, Options, as_ids
from nextplace.readers import as_id, read
from nextplace.util.arrays import Arrays, Texts
from nextplace.util.jobs import Failure, map_jobs
from nextplace.util.progress import notice, progress

StrPath = str | os.PathLike[str]


class Predictor:
    """A fitted model and its log. Changes stay in memory until `save`. Threads may share one."""

    def __init__(self, name: str, model: Model[Any], log: Log, reading: Mapping[str, Any] | None = None):
        self.fitted = Fitted(name, model, log, reading or {})
        self._links: dict[Path, store.Link] = {}
        self._forgotten: list[str] = []  # for the files that it has yet to be saved to
        self._lock = RLock()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=RLock())

    def __repr__(self) -> str:
        log = self.log
        sizes = f"{len(log):,} check-ins, {len(log.users):,} users, {len(log.catalogue.ids):,} places"
        return f"<Predictor: {self.name}, {sizes}>"

    @property
    def name(self) -> str:
        return self.fitted.name

    @property
    def model(self) -> Model[Any]:
        return self.fitted.model

    @property
    def log(self) -> Log:
        return self.fitted.log

    @property
    def checkins(self) -> Checkins:
        """The log as it stands, updates included."""
        with self._lock:
            return self.fitted.checkins()

    def predict(
        self,
        user: Any = None,
        at: Any = None,
        k: int = DEFAULT_K,
        *,
        history: Any = None,
        new_only: bool = False,
        near: tuple[float, float] | str | None = None,
        radius_km: float | None = None,
        among: Any = None,
        explain: bool = False,
    ) -> pd.DataFrame:
        """The `k` likeliest next places, best first.

        Args:
            user: An id or a list of ids. With neither `user` nor `history`, the answer is for a stranger.
            at: When the next visit happens. With no zone it is read on the user's own clock.
            history: Check-ins to predict from, as `read` takes them. They are not stored.
            new_only: Leave out the places that the user has visited.
            near: A latitude and longitude. Only places within `radius_km` of it are listed.
            among: Ids of the only places to list, or the `Path` of a file of them.
            explain: Add a `reason` column.
        """
        options = Options.parse(at, k, new_only, near, radius_km, among, explain)
        with self._lock:
            visits = None if history is None else self.fitted.read(history, one_person=True)
            answered = _answer((self.fitted, options), None if user is None else as_ids(user), visits)
        return _table(*answered, set())

    def predict_all(self, **options: Any) -> pd.DataFrame:
        """Predictions for every user who has check-ins. Takes the options of `predict`."""
        return pd.concat(self.predict_batches(**options), ignore_index=True)

    def predict_batches(self, **options: Any) -> Iterator[pd.DataFrame]:
        """The rows of `predict_all` in parts, so that memory stays bounded."""
        parsed, said = Options.parse(**options), set[str]()
        with self._lock:
            batches = list(everyone(self.fitted, parsed.k))
            results = map_jobs(_answer, (self.fitted, parsed), batches)
        with progress("Predicting", len(batches)) as advance:
            for _ in batches:
                with self._lock:
                    answered = next(results)
                if isinstance(answered, Failure):
                    raise answered.error
                yield _table(*answered, said)
                advance(1)

    def update(self, source: Any, **reading: Any) -> int:
        """Take in check-ins, as `read` takes them, with no retraining. Returns how many were new."""
        with self._lock:
            batch = self.fitted.read(source, **reading)
            added = self.fitted.append(batch)
            for link in self._links.values():
                link.batches.append(batch)
            return added

    def forget(self, user: Any) -> Forgotten:
        """Remove a user's check-ins, friendships and weights, and the places that only they visited."""
        with self._lock:
            forgotten = self.fitted.forget(as_id(user))
            self._forgotten.append(as_id(user))
            for link in self._links.values():
                link.forget(as_id(user))
            return forgotten

    def save(self, path: StrPath) -> None:
        """Write one file, atomically. What other processes have meanwhile written to this model is kept."""
        target = Path(path).expanduser().resolve()
        with self._lock:
            if target not in self._links:
                version = store.replace(target, self.fitted, self._forgotten)
                self._links[target] = store.Link(target, version, self.fitted.active_users())
                return
            saved = self._links[target].save(self.fitted)
            if saved is not self.fitted:
                self.fitted = saved
                for other in self._links.keys() - {target}:
                    self._links[other].distrust()


def _answer(
    asked: tuple[Fitted, Options], users: Texts | None, history: Checkins | None = None
) -> tuple[Arrays, list[str]]:
    """The columns of a table, and the notices that go with it."""
    fitted, options = asked
    notices: list[str] = []
    return answer(fitted, users, history, options, notices), notices


def _table(columns: Arrays, notices: list[str], said: set[str]) -> pd.DataFrame:
    for text in notices:
        if text not in said:
            notice(text)
    said.update(notices)
    return pd.DataFrame(columns, copy=False)


def fit(
    source: Any,
    model: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    checkpoint: StrPath | None = None,
) -> Predictor:
    """Fit a model, by default `ranker`, on check-ins or on anything that `read` takes.

    Given a predictor or a saved model, it fits a new one on all that it holds, with the same model and
    settings unless others are given. A long fit keeps its progress at `checkpoint`, and resumes from there.
    """
    if isinstance(source, str | os.PathLike) and store.is_model(Path(source).expanduser()):
        source = load(source)
    earlier = source if isinstance(source, Predictor) else None
    name, values = model or (earlier.name if earlier else "ranker"), dict(settings or {})
    if earlier and name == earlier.name and "preset" not in values:
        values = earlier.model.settings.model_dump(mode="json") | values
    learner, arrived = create(name, values), None
    if earlier:
        with earlier._lock:
            checkins, arrived = earlier.checkins, earlier.fitted.arrivals()
    else:
        checkins = source if isinstance(source, Checkins) else read(source)
    if not len(checkins):
        raise NextplaceError("There are no check-ins to fit on.")
    log = Log(checkins)
    learner.fit(Training.on(log, seed, device, None if checkpoint is None else Path(checkpoint)))
    predictor = Predictor(name, learner, log, checkins.reading)
    if earlier:
        predictor.fitted.arrived, predictor._forgotten = arrived, list(earlier._forgotten)
    return predictor


def load(path: StrPath) -> Predictor:
    """Open a saved model, with every check-in that it has taken in since."""
    source = Path(path).expanduser()
    with store.LiveModel(source) as live:
        predictor = Predictor(live.fitted.name, live.fitted.model, live.fitted.log)
        predictor.fitted = live.fitted
        link = store.Link(source.resolve(), live.version, live.fitted.active_users())
        predictor._links[link.path] = link
    return predictor
