"""The library's face: fit, predict, forecast, score, update, remove, save and load."""

import os
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError
from nextplace.log import Log
from nextplace.models.contract import Model
from nextplace.predictor import batching, changes, expiry, memory, scoring, store
from nextplace.predictor.answers import answer
from nextplace.predictor.audiences import DEFAULT_N, AudienceOptions, audience
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.fitting import fit_replica
from nextplace.predictor.footfalls import FootfallOptions, footfall
from nextplace.predictor.options import DEFAULT_K, PredictOptions
from nextplace.predictor.removals import Removed, without_unused
from nextplace.predictor.shards import ShardFolder, Shards, is_sharded, open_shards
from nextplace.predictor.shards.routing import joined
from nextplace.predictor.waits import when
from nextplace.readers import as_id, read
from nextplace.util.progress import notice

StrPath = str | os.PathLike[str]
Position = tuple[float, float] | str


class Predictor:
    """A fitted model and its log. Changes stay in memory until `save`. Threads may share one.

    `nextplace.fit` and `nextplace.load` make one.

    Example:
        >>> import nextplace
        >>> predictor = nextplace.fit(nextplace.simulate(users=5, places=20, checkins=100), "markov")
        >>> predictor
        <Predictor: markov, 100 check-ins, 5 users, ...>
    """

    def __init__(self, name: str, model: Model[Any], log: Log, reading: Mapping[str, Any] | None = None):
        fitted = Fitted(name, model, log, reading or {}, arrived=np.zeros(len(log), bool))
        self._shards = Shards(store.Replica(store.WorkingCopy(fitted)))

    @classmethod
    def _of(cls, shards: Shards) -> "Predictor":
        predictor = cls.__new__(cls)
        predictor._shards = shards
        return predictor

    def __repr__(self) -> str:
        checkins, users, places = self._shards.size()
        shards = f" in {self._shards.count} shards" * (self._shards.count > 1)
        return f"<Predictor: {self.name}, {checkins:,} check-ins, {users:,} users, {places:,} places{shards}>"

    @property
    def fitted(self) -> Fitted:
        if self._shards.count > 1:
            raise NextplaceError(
                "Each shard has its own model and log. Load one of the folder's .model files."
            )
        return self._shards.fitted()

    @property
    def name(self) -> str:
        return self._shards.name

    @property
    def model(self) -> Model[Any]:
        return self.fitted.model

    @property
    def log(self) -> Log:
        return self.fitted.log

    @property
    def checkins(self) -> Checkins:
        """The log as it stands, updates included."""
        shards = self._shards
        with shards.lock:
            if shards.count > 1:
                memory.check_held(shards.size().checkins, "Load the folder's .model files one at a time.")
            return joined(shards.fitted(number).checkins() for number in range(shards.count))

    def predict(
        self,
        user: Any = None,
        at: Any = None,
        k: int = DEFAULT_K,
        *,
        as_of: Any = None,
        horizon: Any = None,
        history: Any = None,
        here: Position | None = None,
        new_only: bool = False,
        near: Position | None = None,
        radius_km: float | None = None,
        among: Any = None,
        category: Any = None,
        exclude: Any = None,
        explain: bool = False,
    ) -> pd.DataFrame:
        """The `k` likeliest next places, best first.

        Args:
            user: An id, a list of ids, or a table with the column `user` and optionally `at` and `as_of`,
                which gets a list for each row. With neither `user` nor `history`, it is a stranger.
            at: When the next visit happens, or "now". With no zone it is read on the user's own clock.
            k: How many places to list, up to 1,000.
            as_of: When the question is asked, written like `at`. Only earlier check-ins are seen. By default
                it is asked at the log's end, and sees them all.
            horizon: A span from "1h" to "30d", or a `timedelta`. The probability is then that of at least one
                visit within it, from `as_of` on. It cannot go with `at`.
            history: Check-ins to predict from, as `read` takes them. They are not stored.
            here: A latitude and longitude. Answer as if the user had checked in there at `as_of`.
            new_only: Leave out the places that the user has visited.
            near: A latitude and longitude. Only places within `radius_km` of it are listed.
            radius_km: How far `near` reaches.
            among: Ids of the only places to list, or the `Path` of a file of them.
            category: A category or a list of them, in any letter case. Only their places are listed.
            exclude: Ids of places to leave out, or the `Path` of a file of them.
            explain: Add a `reason` column.

        Returns:
            `user`, `rank`, `place`, `probability` and what is known of the place. For a table, `row` comes
            first: the position from 0 of the row that a list answers. A notice says why a list is empty.

        Example:
            >>> import nextplace
            >>> predictor = nextplace.fit(nextplace.simulate(users=5, places=20, checkins=100), "markov")
            >>> predictor.predict("u1", k=2)[["user", "rank"]]
              user  rank
            0   u1     1
            1   u1     2
            >>> predictor.predict({"user": ["u1", "u1"], "as_of": ["2024-03-01", "now"]}, k=2).row.tolist()
            [0, 0, 1, 1]
        """
        options = PredictOptions.parse(
            at, k, as_of, here, new_only, near, radius_km, among, category, exclude, explain, horizon
        )
        return batching.for_some(self._shards, answer, options, user, history)

    def predict_all(
        self,
        at: Any = None,
        k: int = DEFAULT_K,
        *,
        as_of: Any = None,
        horizon: Any = None,
        here: Position | None = None,
        new_only: bool = False,
        near: Position | None = None,
        radius_km: float | None = None,
        among: Any = None,
        category: Any = None,
        exclude: Any = None,
        explain: bool = False,
    ) -> pd.DataFrame:
        """Predictions for every user who has check-ins.

        Args:
            at, k, as_of, horizon, here: As in `predict`.
            new_only, near, radius_km, among, category, exclude, explain: Likewise.

        Returns:
            The table of `predict`, in the order of the users' ids.

        Example:
            >>> import nextplace
            >>> predictor = nextplace.fit(nextplace.simulate(users=5, places=20, checkins=100), "markov")
            >>> len(predictor.predict_all(k=3, as_of="now"))
            15
        """
        parts = self.predict_batches(
            at,
            k,
            as_of=as_of,
            horizon=horizon,
            here=here,
            new_only=new_only,
            near=near,
            radius_km=radius_km,
            among=among,
            category=category,
            exclude=exclude,
            explain=explain,
        )
        return batching.whole(self._shards, parts)

    def predict_batches(
        self,
        at: Any = None,
        k: int = DEFAULT_K,
        *,
        as_of: Any = None,
        horizon: Any = None,
        here: Position | None = None,
        new_only: bool = False,
        near: Position | None = None,
        radius_km: float | None = None,
        among: Any = None,
        category: Any = None,
        exclude: Any = None,
        explain: bool = False,
    ) -> Iterator[pd.DataFrame]:
        """The rows of `predict_all` in parts, so that memory stays bounded.

        Args:
            at, k, as_of, horizon, here: As in `predict`.
            new_only, near, radius_km, among, category, exclude, explain: Likewise.

        Returns:
            Tables with the same columns, each computed when it is asked for.

        Example:
            >>> import nextplace
            >>> predictor = nextplace.fit(nextplace.simulate(users=5, places=20, checkins=100), "markov")
            >>> sum(len(part) for part in predictor.predict_batches(k=3))
            15
        """
        options = PredictOptions.parse(
            at, k, as_of, here, new_only, near, radius_km, among, category, exclude, explain, horizon
        )
        return batching.for_everyone(self._shards, answer, options)

    def when(self, user: Any = None, *, as_of: Any = None, history: Any = None) -> pd.DataFrame:
        """When each user's next check-in comes.

        Args:
            user: An id, a list of ids, or a table with the column `user` and optionally `as_of`. With neither
                `user` nor `history`, it is everyone who has checked in.
            as_of, history: As in `predict`.

        Returns:
            `user`; `median`, `low` and `high`, the times by which a check-in has a chance of 50%, 10% and
            90%, missing if it never has; its chance `within_hour`, `within_day` and `within_week`; and the
            `utc_offset_minutes` of the user's clock, which the times are on.

        Example:
            >>> import nextplace
            >>> predictor = nextplace.fit(nextplace.simulate(users=5, places=20, checkins=100), "fading")
            >>> predictor.when("u1").loc[0, ["median", "within_day"]]
            median    2024-...
            within_day    0...
        """
        options = PredictOptions.parse(as_of=as_of)
        if user is None and history is None:
            parts = batching.for_everyone(self._shards, partial(when, seen_only=True), options)
            return batching.whole(self._shards, parts)
        return batching.for_some(self._shards, when, options, user, history)

    def audience(
        self,
        place: Any = None,
        *,
        horizon: Any,
        n: int = DEFAULT_N,
        category: Any = None,
        near: Position | None = None,
        radius_km: float | None = None,
        new_only: bool = False,
        as_of: Any = None,
    ) -> pd.DataFrame:
        """The `n` people likeliest to visit a place, a category or an area within the horizon.

        Args:
            place: An id or a list of ids.
            horizon: A span from "1h" to "30d", or a `timedelta`.
            n: How many people to list.
            category, near, radius_km: As in `predict`. A place must pass all that are given.
            new_only: List only people who have never been to any of the places.
            as_of: When the window starts, by default at the log's end. Only earlier check-ins are seen. With
                no zone it is read on the places' clock.

        Returns:
            `user`, `rank`, and the `probability` of at least one visit to any of the places.

        Example:
            >>> import nextplace
            >>> predictor = nextplace.fit(nextplace.simulate(users=5, places=20, checkins=100), "fading")
            >>> predictor.audience("p2", horizon="7d", n=2)
              user  rank  probability
            0   u...     1     0...
            1   u...     2     0...
        """
        options = AudienceOptions.parse(place, category, near, radius_km, horizon, n, new_only, as_of)
        (table,) = batching.in_parts(self._shards, map(audience, [self._shards], [options]))
        return table

    def footfall(
        self,
        horizon: Any,
        every: Any = None,
        *,
        place: Any = None,
        category: Any = None,
        near: Position | None = None,
        radius_km: float | None = None,
        by: str = "place",
        as_of: Any = None,
    ) -> pd.DataFrame:
        """The visits expected at each place or category in each coming period, those of newcomers included.

        Args:
            horizon: A span from "1h" to "30d", or a `timedelta`.
            every: The length of a period: whole days, or whole hours that divide a day. By default "1d" if
                the horizon is whole days, and else "1h". Periods keep to the local clock, so the first day
                starts at the next midnight.
            place, category, near, radius_km, as_of: As in `audience`. By default, every open place.
            by: "place" or "category".

        Returns:
            `place` or `category`; the period's `start`; the expected `visits`; `low` and `high`, the 80%
            interval; the `utc_offset_minutes` of the clock that `start` is on; and the place's facts.

        Example:
            >>> import nextplace
            >>> predictor = nextplace.fit(nextplace.simulate(users=5, places=20, checkins=100), "fading")
            >>> predictor.footfall("2d", place="p2")[["place", "start", "visits", "low", "high"]]
              place  start  visits  low  high
            0    p2  2024-...
            1    p2  2024-...
        """
        parts = self.footfall_batches(
            horizon, every, place=place, category=category, near=near, radius_km=radius_km, by=by, as_of=as_of
        )
        return batching.whole(self._shards, parts)

    def footfall_batches(
        self,
        horizon: Any,
        every: Any = None,
        *,
        place: Any = None,
        category: Any = None,
        near: Position | None = None,
        radius_km: float | None = None,
        by: str = "place",
        as_of: Any = None,
    ) -> Iterator[pd.DataFrame]:
        """The rows of `footfall` in parts, so that memory stays bounded.

        Args:
            horizon, every, place, category, near, radius_km, by, as_of: As in `footfall`.

        Returns:
            Tables with the same columns, each computed when it is asked for.

        Example:
            >>> import nextplace
            >>> predictor = nextplace.fit(nextplace.simulate(users=5, places=20, checkins=100), "fading")
            >>> sum(len(part) for part in predictor.footfall_batches("1d", "1h", place="p2"))
            24
        """
        options = FootfallOptions.parse(horizon, every, place, category, near, radius_km, by, as_of)
        return batching.in_parts(self._shards, footfall(self._shards, options))

    def score(self, source: Any, **reading: Any) -> scoring.Score:
        """How well the model predicted check-ins that it has not taken in, beside the counting models.

        Each user's first new row is asked about at the log's end, as `predict` would be now. Each later one
        is asked about straight after the one before. The model is not changed.

        Args:
            source: Check-ins, as `read` takes them. Rows that the model holds, and rows from before its log's
                end, are left out and counted.
            **reading: The options of `read`, where they differ from those of the fit.

        Returns:
            A `Score`. Print it, or call `to_frame` or `to_dict`.

        Example:
            >>> import nextplace
            >>> rows = nextplace.simulate(users=5, places=20, checkins=100).to_frame()
            >>> nextplace.fit(rows[:80], "markov").score(rows[80:])
            Asked at the log's end, ...
            model  acc@1  acc@5  acc@10  mrr
            markov ...
        """
        return scoring.score(self._shards, source, reading)

    def update(self, source: Any = None, **reading: Any) -> int:
        """Take in check-ins, friendships or a place list, with no retraining. It is whole or absent.

        Args:
            source: Check-ins, as `read` takes them. If one is more than a day ahead, all are refused.
            **reading: The options of `read`, where they differ from those of the fit. A list in `places`
                renames, moves, closes or reopens the places that it names.

        Returns:
            How many check-ins were new.

        Example:
            >>> import nextplace
            >>> predictor = nextplace.fit(nextplace.simulate(users=5, places=20, checkins=100), "markov")
            >>> predictor.update([{"user": "u1", "place": "p3", "time": "2024-09-06 19:00"}])
            1
            >>> predictor.update(places=[{"place": "p3", "closed": True}])
            0
            >>> "p3" in set(predictor.predict("u1").place)
            False
        """
        if source is None and (reading.get("places") is not None or reading.get("friends") is not None):
            source = []

        return changes.update(self._shards, source, reading).added

    def remove(self, source: Any, **reading: Any) -> Removed:
        """Remove check-ins, with the users and unlisted places that have no others.

        Args:
            source: The rows, as `read` takes them. One matches by its user, place and time.
            **reading: The options of `read`, where they differ from those of the fit.

        Returns:
            The numbers of `checkins`, `users`, `friendships` and `places` removed, and what `remains`.

        Example:
            >>> import nextplace
            >>> predictor = nextplace.fit(nextplace.simulate(users=5, places=20, checkins=100), "markov")
            >>> predictor.remove(predictor.checkins.to_frame().tail(3)).checkins
            3
        """
        removed, rows = changes.remove(self._shards, source, reading)
        if removed.checkins < rows:
            notice(f"{rows - removed.checkins:,} of the {rows:,} rows are not in the model.")
        return removed

    def expire(self, before: Any = None, *, older_than: Any = None) -> Removed:
        """Remove old check-ins, with the users and unlisted places that have no others.

        Args:
            before: A time. With no zone it is read on each check-in's own clock.
            older_than: In its place, an age by the wall clock: a `timedelta`, or text such as "400d".
                One that would remove every check-in is refused.

        Returns:
            The same as `remove`.

        Example:
            >>> import nextplace
            >>> predictor = nextplace.fit(nextplace.simulate(users=5, places=20, checkins=100), "markov")
            >>> predictor.expire(before=predictor.checkins.to_frame().time[10]).checkins
            10
        """
        return expiry.expire(self._shards, before, older_than)

    def forget(self, user: Any) -> Removed:
        """Remove a user's check-ins, friendships and weights, and the places that only they visited.

        Args:
            user: The user's id.

        Returns:
            The same as `remove`.

        Example:
            >>> import nextplace
            >>> predictor = nextplace.fit(nextplace.simulate(users=5, places=20, checkins=100), "markov")
            >>> predictor.forget("u1").checkins > 0
            True
        """
        return changes.forget(self._shards, as_id(user))

    def save(self, path: StrPath) -> None:
        """Write one file, atomically. What other processes have meanwhile added, removed or fitted stands.

        Args:
            path: A new file, or a saved model to replace. Any other file is left alone. A model in shards
                takes its own folder or a new name, and writes one shard at a time.

        Example:
            >>> import nextplace
            >>> predictor = nextplace.fit(nextplace.simulate(users=5, places=20, checkins=100), "markov")
            >>> predictor.save("city.model")
        """
        self._shards.save(Path(path))


def fit(
    source: Any,
    model: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    checkpoint: StrPath | None = None,
) -> Predictor:
    """Fit a model, by default `ranker`, on check-ins or on anything that `read` takes.

    Args:
        source: The check-ins. Given a predictor or a saved model, it fits a new one on all that it holds,
            with the same model and settings unless others are given. Saved back, that one keeps whatever
            was added or removed meanwhile.
        model: One of the names that `nextplace models` lists.
        settings: Settings of the model. An unknown one is an error.
        seed: The same seed gives the same model on the same device and thread count.
        device: Where a neural model trains: "auto", "cpu", "cuda" or "cuda:1".
        checkpoint: Where a long fit keeps its progress, and resumes from.

    Returns:
        A predictor that holds the model and the whole log.

    Example:
        >>> import nextplace
        >>> nextplace.fit(nextplace.simulate(users=5, places=20, checkins=100), model="favourites")
        <Predictor: favourites, 100 check-ins, ...>
    """
    if isinstance(source, str | os.PathLike):
        if store.is_model(file := Path(source).expanduser()) or is_sharded(file):
            source = load(source)
        else:
            memory.check_files([file])
    if isinstance(source, Predictor) and isinstance(source._shards, ShardFolder):
        raise NextplaceError(
            "A model in shards is fitted anew on disk: nextplace.fit_shards(folder, folder)."
        )

    def checkins() -> Checkins:
        return without_unused(source) if isinstance(source, Checkins) else read(source)

    given = source._shards.replica if isinstance(source, Predictor) else checkins
    path = None if checkpoint is None else Path(checkpoint)
    return Predictor._of(Shards(fit_replica(given, model, settings or {}, seed, device, path)))


def load(path: StrPath) -> Predictor:
    """Open a saved model, with every check-in that it has taken in since.

    Args:
        path: A file written by `Predictor.save` or `nextplace fit`, of this release or an earlier one;
            or a folder of shards, each of which is opened when it is first needed.

    Returns:
        A predictor. Its changes stay in memory until `save`.

    Example:
        >>> import nextplace
        >>> predictor = nextplace.fit(nextplace.simulate(users=5, places=20, checkins=100), "markov")
        >>> predictor.save("city.model")
        >>> nextplace.load("city.model")
        <Predictor: markov, 100 check-ins, ...>
    """
    return Predictor._of(open_shards(Path(path)))
