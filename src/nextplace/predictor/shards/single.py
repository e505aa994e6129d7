"""What every question and change asks of a model, answered for one that is all in one shard."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nextplace.data.ids import IdType
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.store import Replica, WorkingCopy
from nextplace.util.arrays import Bools, Floats, Ints, Texts
from nextplace.util.progress import notice

Job = TypeVar("Job")
Result = TypeVar("Result")


class Size(NamedTuple):
    checkins: int
    users: int
    places: int

    @classmethod
    def of(cls, fitted: Fitted) -> "Size":
        return cls(len(fitted.log), len(fitted.log.users), len(fitted.log.catalogue.ids))


class Shards:
    """With a `path` it is live. Hold `lock` while using what `fitted` returned."""

    def __init__(self, replica: Replica, path: Path | None = None) -> None:
        self.replica, self._path = replica, path

    @property
    def lock(self) -> Any:
        return self.replica.lock

    @property
    def count(self) -> int:
        return 1

    @property
    def name(self) -> str:
        return self.fitted().name

    @property
    def reading(self) -> Mapping[str, Any]:
        return self.fitted().reading

    @property
    def id_types(self) -> dict[str, IdType]:
        return self.replica.fitted.id_types

    def sizes(self) -> list[Size]:
        """Of each shard. A place counts in each that holds it."""
        return [Size.of(self.fitted())]

    def size(self) -> Size:
        return Size(*map(sum, zip(*self.sizes(), strict=True)))

    def latest(self) -> int | None:
        """The time of the latest check-in."""
        times = self.fitted().log.time
        return int(times.max()) if len(times) else None

    def holders(self, kind: str, ids: Texts) -> Bools:
        """[shards, ids]: where to look for each "user", "person", "place" or "category".

        A user has check-ins. A person may be known only as a friend, and then has no shard of their own yet.
        """
        return np.ones((1, len(ids)), bool)

    def nearest(self, lat: Floats, lon: Floats) -> Ints:
        """The shard of the people who live closest to each position, or UNKNOWN."""
        return np.zeros(len(lat), np.int64)

    def fitted(self, number: int = 0) -> Fitted:
        return self.replica.current(self._path) if self._path else self.replica.fitted

    def map(self, work: Callable[["Shards", Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
        """`work(self, job)` for each job, in order. A folder's jobs run on the cluster, if there is one."""
        return (work(self, job) for job in jobs)

    def change(self, number: int, edit: Callable[[WorkingCopy], Result], removes: bool = False) -> Result:
        """Change one shard, whole or not at all. An edit either adds or `removes`."""
        return self.replica.write(self._path, edit) if self._path else self.replica.change(edit)

    def remove_everywhere(self, edit: Callable[[WorkingCopy], Result]) -> list[Result]:
        return [self.change(number, edit, removes=True) for number in range(self.count)]

    def save(self, path: Path) -> None:
        with self.lock:
            salt = self.replica.fitted.salt
            self.replica.save(path.expanduser().resolve())
            if self.replica.fitted.salt != salt:
                notice(f"{path} was fitted anew after it was loaded. The new model stays, with your changes.")
