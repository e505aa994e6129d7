"""What each request does to the model. One thread does all of it, and a long question takes it in turns."""

import asyncio
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError
from nextplace.models.forecasts import Forecaster
from nextplace.predictor import changes
from nextplace.predictor.answers import Predictions, answer, notices_of
from nextplace.predictor.audiences import AudienceOptions, audience
from nextplace.predictor.expiry import expire
from nextplace.predictor.footfalls import FootfallOptions, footfall
from nextplace.predictor.options import PredictOptions, as_ids
from nextplace.predictor.people import Question, ask, read_history
from nextplace.predictor.removals import Removed
from nextplace.predictor.shards import Shards, open_shards
from nextplace.predictor.shards.routing import Share, shards_of, shares_of
from nextplace.predictor.store import Replica, WorkingCopy
from nextplace.predictor.waits import when
from nextplace.server import views
from nextplace.server.metrics import Metrics
from nextplace.server.rows import STRICT, GivenRows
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
_Waiting = tuple[Share, GivenRows, Future[int]]

FIRST_TURN = 4
"""How many people of a question are answered before other requests get the model."""
TURN_SECONDS = 0.04


class Service:
    def __init__(self, path: Path, metrics: Metrics) -> None:
        self._shards = open_shards(path, live=True)
        self._sampler = ScoreSampler(self._shards.fitted(), metrics)
        self._thread = ThreadPoolExecutor(1, "nextplace-model")
        self._waiting: deque[tuple[Sequence[Visit], Future[int]]] = deque()
        self.last_health = self.health()

    def close(self) -> None:
        self._thread.shutdown()

    async def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)

    async def look(
        self, view: Callable[..., Result], *arguments: Any, user: str = "", box: views.Box | None = None
    ) -> Result:
        """Call a function of the model as it now stands. Of shards, it sees the user's, else the box's."""

        def of_shard() -> Result:
            lat, lon = ((box.south + box.north) / 2, (box.west + box.east) / 2) if box else (np.nan, np.nan)
            (number,) = shards_of(self._shards, as_ids(user), lat, lon).tolist()
            return view(self._shards.fitted(number), *arguments)

        return await self.run(of_shard)

    def warm_up(self) -> None:
        """Load the compiled code and the time zones now, and not during somebody's first request."""
        fitted = self._shards.fitted()
        answer(fitted, PredictOptions.parse(at="2030-01-01 12:00", explain=True), fitted.active_users()[:1])
        if isinstance(fitted.model, Forecaster):
            place, alone = fitted.log.catalogue.ids.texts[:1], Shards(Replica(WorkingCopy(fitted)))
            audience(alone, AudienceOptions.parse(place, horizon="1d", n=1))
            list(footfall(alone, FootfallOptions.parse("1d", place=place)))
        self._sampler.warm_up(fitted)
        fitted.log.holds(Checkins.build({"user": as_ids("-"), "place": as_ids("-"), "time": [0]}))

    async def predict(self, question: PredictRequest) -> Reply:
        return await self._about_people(answer, question)

    async def when(self, question: WhenRequest) -> Reply:
        return await self._about_people(when, question)

    async def audience(self, question: AudienceRequest) -> Reply:
        columns, notices = await self.run(audience, self._shards, question.options())
        return [columns], notices

    async def footfall(self, question: FootfallRequest) -> Reply:
        remaining, parts = footfall(self._shards, question.options(), MAX_PREDICTIONS), []
        while part := await self.run(next, remaining, None):
            parts.append(part)
        return [part.columns for part in parts], parts[0].notices

    async def _about_people(self, kind: Question, question: AboutPeople) -> Reply:
        turns, parts, last = self._turns(kind, question), [], False
        while not last:
            part, last = await self.run(next, turns)
            parts.append(part)
        return [part.columns for part in parts], notices_of(parts)

    def _turns(self, kind: Question, question: AboutPeople) -> Iterator[tuple[Predictions, bool]]:
        """The answers for some people at a time, and whether those were the last."""
        shards, options, history = self._shards, question.options(), None
        users = None if question.user is None else as_ids(question.user)
        if question.history is not None:
            with (given := GivenRows(question.history, shards.reading, "history")).naming_field():
                history = read_history(shards, given.records, users, STRICT)
        if history is None:
            people = 1 if users is None else len(users)
        else:
            people = len(history.users) if users is None else 1
        if people <= FIRST_TURN:
            yield ask(shards, kind, options, users, history), True
            return
        done, size, shortest = 0, FIRST_TURN, np.inf
        while True:
            started, stop = time.perf_counter(), done + size
            if history is not None:
                part = ask(
                    shards,
                    kind,
                    options,
                    None,
                    history.select((history.user_code >= done) & (history.user_code < stop)),
                )
            elif users is not None:
                part = ask(shards, kind, options, users[done:stop])
            seconds = time.perf_counter() - started
            # The filters are worked out in every turn, so a turn may last a few times the shortest.
            shortest = min(shortest, seconds)
            done, size = stop, max(1, int(size * min(2, max(TURN_SECONDS, 3 * shortest) / seconds)))
            yield part, done >= people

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
        if not waiting:
            return
        added = Counter[Future[int]]()
        with _failing(*(stored for _, stored in waiting)):
            for number, shares in self._by_shard(waiting).items():
                with _failing(*(stored for *_, stored in shares)), self._sampler.writing(started):
                    added.update(self._shards.change(number, partial(self._add_each, shares)))
                started = time.perf_counter()
        for _, stored in waiting:
            if not stored.done():
                stored.set_result(added[stored])

    def _by_shard(self, waiting: list[tuple[Sequence[Visit], Future[int]]]) -> dict[int, list[_Waiting]]:
        found, newcomers, reading = defaultdict(list), dict[str, int](), self._shards.reading
        for rows, stored in waiting:
            with _failing(stored), (given := GivenRows(rows, reading)).naming_field():
                shares = shares_of(self._shards, given.records, STRICT, newcomers=newcomers)
                changes.refuse_future(self._shards, shares)
                for share in shares:
                    found[share.number].append((share, given, stored))
        return found

    def _add_each(self, shares: list[_Waiting], working: WorkingCopy) -> dict[Future[int], int]:
        counts = dict[Future[int], int]()
        for share, given, stored in shares:  # each is read after the one before, whose tracks it may continue
            with _failing(stored), given.naming_field():
                batch = share.read(working.fitted.read_next)
                working.fitted.refuse_future(batch)
            if not stored.done():
                if not counts:
                    self._sampler.ask(working.fitted, batch)
                counts[stored] = working.add(batch)
        return counts

    async def remove(self, rows: Sequence[Visit]) -> Removed:
        def remove() -> Removed:
            with (given := GivenRows(rows, self._shards.reading)).naming_field():
                return changes.remove(self._shards, given.records, STRICT)[0]

        return await self.run(remove)

    async def expire(self, expiry: Expiry) -> Removed:
        return await self.run(expire, self._shards, expiry.before, expiry.older_than)

    async def forget(self, user: str) -> Removed:
        return await self.run(changes.forget, self._shards, user)

    async def put_place(self, place: str, facts: PlaceFacts) -> dict[str, Any]:
        """List a place with these facts. Returns all that is now known of it."""
        listed = [{"place": place, **facts.model_dump(exclude_none=True)}]

        def put(share: Share, working: WorkingCopy) -> dict[str, Any]:
            batch = share.read(working.fitted.read_next)
            if len(batch.places) != 1:
                raise NextplaceError("id: it is not a place's id.")
            working.add(batch)
            return views.place(working.fitted, batch.places.ids[0])

        def put_in_each() -> list[dict[str, Any]]:
            shares = shares_of(self._shards, [], STRICT | {"places": listed})
            return [self._shards.change(share.number, partial(put, share)) for share in shares]

        return (await self.run(put_in_each))[0]

    def health(self) -> Health:
        self.last_health = Health(model=self._shards.name, **self._shards.size()._asdict())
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
