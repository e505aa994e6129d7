"""What each request does to the model. One thread does all of it, and a long question takes it in turns."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError
from nextplace.models.forecasts import Forecaster
from nextplace.predictor.answers import Predictions, answer, notices_of
from nextplace.predictor.audiences import AudienceOptions, audience
from nextplace.predictor.batching import Question
from nextplace.predictor.expiry import expire
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.footfalls import FootfallOptions, footfall
from nextplace.predictor.options import PredictOptions, as_ids
from nextplace.predictor.removals import Removed
from nextplace.predictor.store import Replica, WorkingCopy
from nextplace.predictor.waits import when
from nextplace.server import views
from nextplace.server.metrics import Metrics
from nextplace.server.rows import history_rows, new_rows, unwanted_rows
from nextplace.server.sampling import ScoreSampler
from nextplace.server.schemas import (
    MAX_PREDICTIONS,
    AboutPeople,
    Added,
    AudienceRequest,
    Expiry,
    FootfallRequest,
    Health,
    PlaceFacts,
    PredictRequest,
    Visit,
    WhenRequest,
)
from nextplace.util.arrays import Arrays

Result = TypeVar("Result")
Reply = tuple[list[Arrays], list[str]]
"""The columns of an answer in parts, and its notices."""

FIRST_TURN = 4
"""How many people of a question are answered before other requests get the model."""
TURN_SECONDS = 0.04


class Service:
    def __init__(self, path: Path, metrics: Metrics) -> None:
        self._path, self._replica = path, Replica.open(path)
        self._sampler = ScoreSampler(self._replica.fitted, metrics)
        self._thread = ThreadPoolExecutor(1, "nextplace-model")
        self._waiting: deque[tuple[Sequence[Visit], Future[int]]] = deque()
        self.last_health = self.health()

    def close(self) -> None:
        self._thread.shutdown()

    async def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)

    async def look(self, view: Callable[..., Result], *arguments: Any) -> Result:
        """Call a function of the model as it now stands."""
        return await self.run(lambda: view(self._current(), *arguments))

    def _current(self) -> Fitted:
        return self._replica.current(self._path)

    async def _write(self, edit: Callable[[WorkingCopy], Result]) -> Result:
        return await self.run(self._replica.write, self._path, edit)

    def warm_up(self) -> None:
        """Load the compiled code and the time zones now, and not during somebody's first request."""
        fitted = self._current()
        answer(fitted, PredictOptions.parse(at="2030-01-01 12:00", explain=True), fitted.active_users()[:1])
        if isinstance(fitted.model, Forecaster):
            place = fitted.log.catalogue.ids.texts[:1]
            audience(fitted, AudienceOptions.parse(place, horizon="1d", n=1))
            list(footfall(fitted, FootfallOptions.parse("1d", place=place)))
        self._sampler.warm_up(fitted)
        fitted.log.holds(Checkins.build({"user": as_ids("-"), "place": as_ids("-"), "time": [0]}))

    async def predict(self, question: PredictRequest) -> Reply:
        return await self._about_people(answer, question)

    async def when(self, question: WhenRequest) -> Reply:
        return await self._about_people(when, question)

    async def audience(self, question: AudienceRequest) -> Reply:
        columns, notices = await self.look(audience, question.options())
        return [columns], notices

    async def footfall(self, question: FootfallRequest) -> Reply:
        remaining, parts = await self.look(footfall, question.options(), MAX_PREDICTIONS), []
        while part := await self.look(lambda _: next(remaining, None)):
            parts.append(part)
        return [part.columns for part in parts], parts[0].notices

    async def _about_people(self, ask: Question, question: AboutPeople) -> Reply:
        turns, parts, last = self._turns(ask, question), [], False
        while not last:
            part, last = await self.run(next, turns)
            parts.append(part)
        return [part.columns for part in parts], notices_of(parts)

    def _turns(self, ask: Question, question: AboutPeople) -> Iterator[tuple[Predictions, bool]]:
        """The answers for some people at a time, and whether those were the last."""
        fitted, options = self._current(), question.options()
        users = None if question.user is None else as_ids(question.user)
        history = None if question.history is None else history_rows(fitted, question.history)
        if history is None:
            people = 1 if users is None else len(users)
        else:
            people = len(history.users) if users is None else 1
        if people <= FIRST_TURN:
            yield ask(fitted, options, users, history), True
            return
        done, size, shortest = 0, FIRST_TURN, np.inf
        while True:
            started, stop = time.perf_counter(), done + size
            if history is not None:
                part = ask(
                    fitted,
                    options,
                    None,
                    history.select((history.user_code >= done) & (history.user_code < stop)),
                )
            elif users is not None:
                part = ask(fitted, options, users[done:stop])
            seconds = time.perf_counter() - started
            # The filters are worked out in every turn, so a turn may last a few times the shortest.
            shortest = min(shortest, seconds)
            done, size = stop, max(1, int(size * min(2, max(TURN_SECONDS, 3 * shortest) / seconds)))
            yield part, done >= people
            fitted = self._current()

    async def add(self, rows: Sequence[Visit]) -> Added:
        """Rows wait their turn, and all that are then waiting share one flush of the disk."""
        stored = Future[int]()
        stored.set_running_or_notify_cancel()  # a client that leaves must not cancel it
        self._waiting.append((rows, stored))
        self._thread.submit(self._store_waiting)
        added = await asyncio.wrap_future(stored)
        return Added(added=added, duplicates=len(rows) - added)

    def _store_waiting(self) -> None:
        started, waiting = time.perf_counter(), [self._waiting.popleft() for _ in range(len(self._waiting))]

        def add_each(working: WorkingCopy) -> dict[Future[int], int]:
            counts = dict[Future[int], int]()
            for rows, stored in waiting:  # each is read after the one before, whose tracks it may continue
                with _failing(stored):
                    batch = new_rows(working.fitted, rows)
                if not stored.done():
                    if not counts:
                        self._sampler.ask(working.fitted, batch)
                    counts[stored] = working.add(batch)
            return counts

        if waiting:
            with _failing(*(stored for _, stored in waiting)):
                with self._sampler.writing(started):
                    counts = self._replica.write(self._path, add_each)
                for stored, added in counts.items():
                    stored.set_result(added)

    async def remove(self, rows: Sequence[Visit]) -> Removed:
        return await self._write(lambda working: working.remove(unwanted_rows(working.fitted, rows)))

    async def expire(self, expiry: Expiry) -> Removed:
        return await self._write(lambda working: expire(working, expiry.before, expiry.older_than))

    async def forget(self, user: str) -> Removed:
        return await self._write(lambda working: working.forget(user))

    async def put_place(self, place: str, facts: PlaceFacts) -> dict[str, Any]:
        """List a place with these facts. Returns all that is now known of it."""
        listed = [{"place": place, **facts.model_dump(exclude_none=True)}]

        def put(working: WorkingCopy) -> dict[str, Any]:
            batch = working.fitted.read_next([], places=listed, strict=True)
            if len(batch.places) != 1:
                raise NextplaceError("id: it is not a place's id.")
            working.add(batch)
            return views.place(working.fitted, batch.places.ids[0])

        return await self._write(put)

    def health(self) -> Health:
        fitted = self._current()
        log = fitted.log
        self.last_health = Health(
            model=fitted.name, checkins=len(log), users=len(log.users), places=len(log.catalogue.ids)
        )
        return self.last_health


@contextmanager
def _failing(*requests: Future[int]) -> Iterator[None]:
    """Hand an error to those of these requests that have no answer yet."""
    try:
        yield
    except Exception as error:
        for request in requests:
            if not request.done():
                request.set_exception(error)
