"""What each request does to the model. One thread does all of it, so reads never overlap writes."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC
from pathlib import Path
from typing import Any, TypeVar

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError
from nextplace.predictor.answers import answer, records
from nextplace.predictor.fitted import Fitted, FutureTimeError
from nextplace.predictor.formats import feature
from nextplace.predictor.options import PredictOptions, as_ids
from nextplace.predictor.store import LiveModel
from nextplace.readers import parse_time
from nextplace.server.metrics import Metrics
from nextplace.server.sampling import ScoreSampler
from nextplace.server.schemas import Added, Health, PredictRequest, Removed, Visit

Result = TypeVar("Result")


class Service:
    def __init__(self, path: Path, metrics: Metrics) -> None:
        self._live = LiveModel(path)
        self._sampler = ScoreSampler(self._live.fitted, metrics)
        self._thread = ThreadPoolExecutor(1, "nextplace-model")
        self._waiting: deque[tuple[Sequence[Visit], Future[int]]] = deque()
        self.last_health = self.health()

    def close(self) -> None:
        self._thread.shutdown()
        self._live.close()

    async def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)

    async def look(self, view: Callable[..., Result], *arguments: Any) -> Result:
        """Call a function of the model as it now stands."""
        return await self.run(lambda: view(self._live.current(), *arguments))

    def warm_up(self) -> None:
        """Load the compiled code and the time zones now, and not during somebody's first request."""
        fitted = self._live.current()
        answer(fitted, PredictOptions.parse(at="2030-01-01 12:00", explain=True), fitted.active_users()[:1])
        self._sampler.warm_up(fitted)
        fitted.log.holds(Checkins.build({"user": as_ids("-"), "place": as_ids("-"), "time": [0]}))

    def predict(self, question: PredictRequest) -> dict[str, Any]:
        fitted = self._live.current()
        options = PredictOptions.parse(**question.model_dump(exclude={"user", "history", "format"}))
        users = None if question.user is None else as_ids(question.user)
        history = None if question.history is None else _read(fitted, question.history, one_person=True)
        columns, _, notices = answer(fitted, options, users, history)
        rows = records(columns)
        if question.format == "geojson":
            return {"type": "FeatureCollection", "features": list(map(feature, rows)), "notices": notices}
        return {"predictions": rows, "notices": notices}

    async def add(self, rows: Sequence[Visit]) -> Added:
        """Rows wait their turn, and all that are then waiting share one flush of the disk."""
        stored = Future[int]()
        stored.set_running_or_notify_cancel()  # a client that leaves must not cancel it
        self._waiting.append((rows, stored))
        self._thread.submit(self._store_waiting)
        added = await asyncio.wrap_future(stored)
        return Added(added=added, duplicates=len(rows) - added)

    def _store_waiting(self) -> None:
        started, batches = time.perf_counter(), dict[Future[int], Checkins]()
        for _ in range(len(self._waiting)):
            rows, stored = self._waiting.popleft()
            with _failing(stored):
                batches[stored] = _read_new(self._live.current(), rows)
        if batches:
            with _failing(*batches):
                with self._sampler.before_write(self._live.fitted, next(iter(batches.values())), started):
                    counts = self._live.update(*batches.values())
                for stored, added in zip(batches, counts, strict=True):
                    stored.set_result(added)

    def forget(self, user: str) -> Removed:
        return Removed(**self._live.forget(user)._asdict())

    def health(self) -> Health:
        fitted = self._live.current()
        log = fitted.log
        self.last_health = Health(
            model=fitted.name, checkins=len(log), users=len(log.users), places=len(log.catalogue.ids)
        )
        return self.last_health


@contextmanager
def _failing(*requests: Future[int]) -> Iterator[None]:
    """Hand an error to the requests that it concerns."""
    try:
        yield
    except Exception as error:
        for request in requests:
            request.set_exception(error)


def _read_new(fitted: Fitted, rows: Sequence[Visit]) -> Checkins:
    batch = _read(fitted, rows)
    try:
        fitted.refuse_future(batch)
    except FutureTimeError as error:
        theirs = (number for number, row in enumerate(rows) if row.user == error.user)
        latest = max(theirs, key=lambda number: parse_time(rows[number].time).replace(tzinfo=UTC), default=0)
        raise NextplaceError(f"[{latest}].time: {error}") from error
    return batch


def _read(fitted: Fitted, rows: Sequence[Visit], one_person: bool = False) -> Checkins:
    placeless = next((number for number, row in enumerate(rows) if row.place is None), None)
    if placeless is not None and not any(each.startswith("geo:") for each in fitted.log.catalogue.ids.texts):
        # Taking the nearest place would hide a client's mistake.
        field = f"{'history' if one_person else ''}[{placeless}].place"
        raise NextplaceError(f"{field}: it is required, since this model's places were given by id.")
    given = [row.model_dump(exclude_none=True) for row in rows]
    return fitted.read(given, one_person=one_person, strict=True)
