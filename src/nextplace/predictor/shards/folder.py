"""A model whose shards are the files of a folder. Each is opened when it is first needed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np

from nextplace.data.ids import IdType
from nextplace.data.places import ALWAYS
from nextplace.errors import NextplaceError
from nextplace.predictor import memory
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.removals import Hashes, new_id
from nextplace.predictor.shards import index
from nextplace.predictor.shards.index import Agreement, ShardSummary
from nextplace.predictor.shards.manifest import MANIFEST, Manifest, discard_work, shard_path, work_folder_of
from nextplace.predictor.shards.single import Job, Result, Shards, Size
from nextplace.predictor.store import Replica, StoreError, UnknownUserError, WorkingCopy
from nextplace.predictor.store.creating import create
from nextplace.util.arrays import Bools, Floats, Ints, Texts
from nextplace.util.jobs import machine_memory, map_jobs, succeeded
from nextplace.util.writing import new_folder

KEPT_SHARE = 0.5
"""Of the machine's memory, what open shards may take before the least recently used is let go."""


class ShardFolder(Shards):
    def __init__(self, folder: Path, live: bool, keep: bool) -> None:
        self._folder, self._live, self._keep, self._lock = folder, live, keep, RLock()
        self._open: dict[int, Replica] = {}  # the least recently used comes first
        self._unsaved: dict[int, tuple[Hashes, ShardSummary]] = {}  # these shards stay open
        self._manifest, self._seen = Manifest.read(folder), self._stamp()
        self._agreed: tuple[list[ShardSummary], Agreement] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets the unsaved shards, and opens the others itself."""
        state = {"_unsaved": self._unsaved, "_open": {number: self._open[number] for number in self._unsaved}}
        # No two copies are alike, or a worker would answer from a shard that it opened before a save.
        return type(self), (self._folder, self._live, False), state | {"_copy_id": new_id()}

    @property
    def lock(self) -> Any:
        return self._lock

    @property
    def manifest(self) -> Manifest:
        """As it now stands. If a new fit has taken the folder, the old shards are let go."""
        with self._lock:
            if (stamp := self._stamp()) != self._seen:
                manifest = Manifest.read(self._folder)
                if manifest.salt != self._manifest.salt:
                    if self._unsaved:
                        raise StoreError(
                            f"{self._folder} was fitted anew after it was changed here. Load it again, and "
                            "repeat the changes."
                        )
                    self._open.clear()
                self._manifest, self._seen = manifest, stamp
            return self._manifest

    @property
    def count(self) -> int:
        return self.manifest.shards

    @property
    def name(self) -> str:
        return self.manifest.model

    @property
    def reading(self) -> Mapping[str, Any]:
        return self.manifest.reading

    @property
    def id_types(self) -> dict[str, IdType]:
        return self._agreement().id_types

    def summaries(self) -> list[ShardSummary]:
        return [self._summary(number) for number in range(self.count)]

    def sizes(self) -> list[Size]:
        return [each.size for each in self.summaries()]

    def latest(self) -> int | None:
        latest = max(each.quiet[-1][0] for each in self.summaries())
        return None if latest == ALWAYS else latest

    def holders(self, kind: str, ids: Texts) -> Bools:
        wanted = index.keys_for(kind, ids, self.manifest.salt)
        return np.array([index.among(wanted, self._keys(number)) for number in range(self.count)])

    def nearest(self, lat: Floats, lon: Floats) -> Ints:
        return self.manifest.nearest(lat, lon)

    def fitted(self, number: int = 0) -> Fitted:
        with self._lock:
            replica = self._replica(number)
            fitted = replica.current(self._file(number)) if self._live else replica.fitted
            return fitted.as_shard(*self._agreement())

    def map(self, work: Callable[[Shards, Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
        memory.check_shards([size.checkins for size in self.sizes()])
        return map(succeeded, map_jobs(work, self, jobs))

    def change(self, number: int, edit: Callable[[WorkingCopy], Result], removes: bool = False) -> Result:
        def indexed(working: WorkingCopy) -> Result:
            before, working.fitted.log.calendar = Size.of(working.fitted), self._agreement().calendar
            result = edit(working)
            self._extend_index(number, working.fitted, before, self._live)
            return result

        with self._lock:
            replica = self._replica(number)
            apply: Callable[..., Any] = (
                partial(replica.write, self._file(number)) if self._live else replica.change
            )
            if not removes:
                return apply(indexed)  # type: ignore[no-any-return]
            if not self._live:  # so that it stays open, whatever comes next
                self._unsaved[number] = self._keys(number), self._summary(number)
            try:
                result: Result = apply(edit)
            except UnknownUserError:  # their key outlived them, in a crash
                apply(partial(self._rebuild_index, number, self._live))
                raise
            apply(partial(self._rebuild_index, number, self._live))
            return result

    def remove_everywhere(self, edit: Callable[[WorkingCopy], Result]) -> list[Result]:
        if self._live:
            return list(self.map(_remove, [(number, edit) for number in range(self.count)]))
        memory.check_held(self.size().checkins, "Use the command, which changes one shard at a time.")
        return super().remove_everywhere(edit)

    def save(self, path: Path) -> None:
        with self._lock:
            manifest, target = self.manifest, path.expanduser().resolve()
            if target != self._folder:
                self._copy(target, manifest)
                return
            for number in list(self._unsaved):
                replica, file = self._open[number], self._file(number)
                removed = bool(replica.state.links[file].removals)
                replica.write(file, partial(self._index_all, number))
                if removed:
                    replica.write(file, partial(self._rebuild_index, number, True))
                del self._unsaved[number]

    def _copy(self, target: Path, manifest: Manifest) -> None:
        if target.exists():
            raise NextplaceError(f"{target} exists, so it was left alone. Save the shards under a new name.")
        with new_folder(target) as draft:
            for number in range(manifest.shards):
                file, fitted = shard_path(draft, number), self._replica(number).fitted
                create(file, fitted)
                index.write_index(file, fitted, manifest.salt, self._summary(number).changed)
                del fitted
            manifest.write(draft)

    def _file(self, number: int) -> Path:
        return shard_path(self._folder, number)

    def _stamp(self) -> tuple[int, int] | None:
        with suppress(OSError):
            found = (self._folder / MANIFEST).stat()
            return found.st_ino, found.st_mtime_ns
        return None

    def _replica(self, number: int) -> Replica:
        _ = self.manifest
        replica = self._open.pop(number, None)
        if replica is None:
            sizes, room = self.sizes(), KEPT_SHARE * machine_memory() * self._keep
            for other in [each for each in self._open if each not in self._unsaved]:
                if memory.to_hold(sum(sizes[each].checkins for each in (*self._open, number))) > room:
                    del self._open[other]
        self._open[number] = replica or Replica.open(self._file(number))
        return self._open[number]

    def _keys(self, number: int) -> Hashes:
        return self._unsaved[number][0] if number in self._unsaved else index.read_keys(self._file(number))

    def _summary(self, number: int) -> ShardSummary:
        return self._unsaved[number][1] if number in self._unsaved else ShardSummary.read(self._file(number))

    def _agreement(self) -> Agreement:
        summaries = self.summaries()
        if self._agreed is None or self._agreed[0] != summaries:
            self._agreed = summaries, Agreement.of(summaries)
        return self._agreed[1]

    def _index_all(self, number: int, working: WorkingCopy) -> None:
        self._extend_index(number, working.fitted, Size(0, 0, 0), on_disk=True)

    def _extend_index(self, number: int, fitted: Fitted, before: Size, on_disk: bool) -> None:
        file, summary = self._file(number), ShardSummary.of(fitted, changed=True)
        keys = index.read_keys(file) if on_disk else self._keys(number)
        new = index.keys_in(fitted, self._manifest.salt, before)
        new = new[~index.among(new, keys)]
        keys = np.insert(keys, np.searchsorted(keys, new), new) if len(new) else keys
        if not on_disk:
            self._unsaved[number] = keys, summary
            return
        if len(new):
            index.write_keys(file, keys)
        summary.write(file)

    def _rebuild_index(self, number: int, on_disk: bool, working: WorkingCopy) -> None:
        """After a removal. An unfinished fit of the same name may hold what was removed, so it goes too."""
        fitted, salt = working.fitted, self._manifest.salt
        if on_disk:
            index.write_index(self._file(number), fitted, salt, changed=True)
            discard_work(work_folder_of(self._folder))
        else:
            self._unsaved[number] = index.keys_in(fitted, salt), ShardSummary.of(fitted, changed=True)


def _remove(shards: Shards, job: tuple[int, Callable[[WorkingCopy], Result]]) -> Result:
    return shards.change(*job, removes=True)
