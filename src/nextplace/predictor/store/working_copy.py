"""The one way in which a model in memory is changed, and brought in step with a file.

A change is a batch or a removal. For each of its files, a model keeps the version that it last saw and its
changes since. To write is to lock the file, replay those changes on whatever is there now, and store that.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError, spelled
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.removals import Removal, Removed, id_hashes, removal_of
from nextplace.predictor.store import journal, sidecars
from nextplace.predictor.store.creating import create
from nextplace.predictor.store.file import FORMAT, ModelFile, Version
from nextplace.predictor.store.snapshot import Outline
from nextplace.util.arrays import UNKNOWN
from nextplace.util.progress import notice
from nextplace.util.terminal import counted

Change = Checkins | Removal


class UnknownUserError(NextplaceError):
    @classmethod
    def of(cls, user: str) -> "UnknownUserError":
        return cls(f"There is no user {user!r} in the model, so nothing was removed.")


class Link(NamedTuple):
    """What a file held when it was last seen, and what it has yet to be told."""

    version: Version
    weights_id: str
    unsaved: tuple[Change, ...] = ()
    entries: tuple[Checkins, ...] | None = ()  # what its journal lacks; None if it needs a new snapshot

    @property
    def removals(self) -> list[Removal]:
        return [change for change in self.unsaved if isinstance(change, Removal)]


@dataclass
class WorkingCopy:
    """A model while it is changed. Its fields are replaced and never written into, so a copy is cheap."""

    fitted: Fitted
    links: Mapping[Path, Link] = field(default_factory=dict)
    fitted_here: bool = True  # and not just read from a file
    began: int = field(default_factory=time.time_ns)  # when it was loaded, or its fit on files began

    def add(self, batch: Checkins) -> int:
        """Take in check-ins, friendships and a place list. Returns how many check-ins were new."""
        self.fitted.refuse_future(batch)
        return self._add(batch)

    def remove(self, rows: Checkins) -> Removed:
        return self._remove([removal_of(rows, self.fitted.salt)])

    def expire(self, before: int, local: bool) -> Removed:
        return self._remove([Removal(self.fitted.salt, before=before, local=local)])

    def forget(self, user: str) -> Removed:
        removal = Removal(self.fitted.salt, users=id_hashes(np.array([user], object), self.fitted.salt))
        if self.fitted.knows(user):
            return self._remove([removal])
        for earlier in (each for path in self.links for each in sidecars.replaced_models(path)):
            if earlier.knows(user):
                self._remove([removal])
                return earlier.without([removal])[1]
        raise UnknownUserError.of(user)

    def _add(self, batch: Checkins) -> int:
        news = self.fitted.news(batch)
        if news is not None:
            self.fitted = self.fitted.with_batch(news)
        # The whole batch is kept, since a file that has changed may lack more of it than this model did.
        self.links = {
            path: link._replace(
                unsaved=(*link.unsaved, batch),
                entries=link.entries if link.entries is None or news is None else (*link.entries, news),
            )
            for path, link in self.links.items()
        }
        return 0 if news is None else len(news)

    def _remove(self, removals: Sequence[Removal]) -> Removed:
        self.fitted, removed = self.fitted.without(removals)

        def left_of(change: Change) -> Change:
            return self.fitted.left_of(change, removals) if isinstance(change, Checkins) else change

        self.links = {
            path: link._replace(unsaved=(*map(left_of, link.unsaved), *removals), entries=None)
            for path, link in self.links.items()
        }
        return removed

    def _replay(self, changes: Sequence[Change]) -> None:
        for kind, run in groupby(changes, type):
            same: list[Any] = list(run)
            if kind is not Removal:
                for batch in same:
                    for part in self.fitted.continued_by(batch):
                        self._add(part)
            elif unseen := self.fitted.unseen(same):
                self._remove(unseen)

    def pull(self, file: ModelFile) -> None:
        """Become what the file holds now, with the unsaved changes on top; or get ready to replace it."""
        path, version = file.path, file.version()
        link = self.links.get(path)
        if link and link.version == version:
            return
        untouched = link and not link.unsaved and link.weights_id == self.fitted.weights_id
        if link and untouched and (batch := file.appended_since(link.version)) is not None:
            self._add(batch)
            self._link(path, version)
            return
        if link is None or self.fitted_here:
            old = file.outline()
            if link is None or old.lineage[0] != self.fitted.salt:
                self._take_over(file, version, old)
                return
        theirs = file.read()
        if untouched and len(self.links) == 1:
            self.fitted = theirs
            self._link(path, version)
        else:
            self._merge(path, version, theirs)

    def push(self, file: ModelFile) -> bool:
        """Write what a file lacks. Returns whether that included removals."""
        link = self.links[file.path]
        sidecars.remove_beside(file.path, link.removals)
        version, entries = link.version, link.entries if link.weights_id == self.fitted.weights_id else None
        if entries is None or (entries and not _fits_journal(file, entries, len(self.fitted.log))):
            version = file.write(self.fitted)
        elif entries:
            version = file.append(entries)
        self._link(file.path, version)
        return bool(link.removals)

    def create(self, path: Path) -> None:
        sidecars.remove_beside(path, self.fitted.removals)
        self._link(path, create(path, self.fitted))

    def _link(self, path: Path, version: Version) -> None:
        self.links = {**self.links, path: Link(version, self.fitted.weights_id)}

    def _merge(self, path: Path, version: Version, theirs: Fitted) -> None:
        before = _rows_in(self.links[path].unsaved)
        self._replay(theirs.removals)
        link = self.links[path]
        if dropped := before - _rows_in(link.unsaved):
            notice(f"Left out {counted(dropped, 'unsaved check-in')} that another process has removed.")

        merged = WorkingCopy(theirs, {path: Link(version, theirs.weights_id)})
        merged._replay(link.unsaved)
        if link.weights_id != self.fitted.weights_id:
            merged.fitted = merged.fitted.with_weights_of(self.fitted)

        links = dict(merged.links)
        if theirs.salt == self.fitted.salt and (others := self.links.keys() - {path}):
            # What came from this file is a change to the others, which must be read before the next write.
            news = self.fitted.news(merged.fitted.checkins())
            for other in others:
                stale, unsaved = self.links[other].version._replace(generation=""), self.links[other].unsaved
                links[other] = self.links[other]._replace(
                    version=stale, unsaved=unsaved if news is None else (*unsaved, news)
                )
        self.fitted, self.links = merged.fitted, links

    def _take_over(self, file: ModelFile, version: Version, old: Outline) -> None:
        """A relative of the old model obeys all its removals, and any other those made since it began."""
        path = file.path
        related, rows = set(old.lineage) & set(self.fitted.lineage), len(self.fitted.log)
        self._replay([each for each in old.removals if related or each.made > self.began])
        if dropped := rows - len(self.fitted.log):
            notice(f"Left out {counted(dropped, 'check-in')} that had meanwhile been removed from {path}.")
        seen = {each.id for each in old.removals}
        own = tuple(each for each in self.fitted.removals if each.id not in seen)
        if old.holds_more:
            whole = file.read()
            _keep_if_irreplaceable(path, whole.without(own)[0] if own else whole, self.fitted)
        path.chmod(0o600)
        self.fitted = replace(
            self.fitted,
            lineage=tuple(dict.fromkeys(self.fitted.lineage + old.lineage)),
            removals=(*old.removals, *own),
        )
        self.links = {**self.links, path: Link(version, self.fitted.weights_id, own, None)}


def journal_limit(checkins: int) -> int:
    """The size at which the journal is folded into the snapshot.

    Folding takes time in proportion to the log, so a large log folds less often. The cap keeps opening quick.
    """
    return min(max(checkins // 20, 10_000), 100_000)


def _fits_journal(file: ModelFile, entries: Sequence[Checkins], checkins: int) -> bool:
    size = file.version().position + sum(map(journal.size_of, entries))
    return file.format == FORMAT and size <= journal_limit(checkins)


def _rows_in(changes: Sequence[Change]) -> int:
    return sum(len(change) for change in changes if isinstance(change, Checkins))


def _keep_if_irreplaceable(path: Path, old: Fitted, new: Fitted) -> None:
    """Check-ins that came by `update` or the service may exist nowhere but in the model."""
    place = new.log.catalogue.ids.find(old.log.places.ids[old.log.catalogue.closed_codes])
    if reopened := int((new.log.places.closed[place[place != UNKNOWN]] == UNKNOWN).sum()):
        notice(
            f"{counted(reopened, 'closed place')} of {path} may now be listed. Close them with a place list."
        )
    arrivals = old.arrivals()
    lacking = int((~new.log.holds(old.checkins().select(arrivals))).sum()) if arrivals.any() else 0
    if lacking:
        kept = sidecars.next_replaced(path)
        create(kept, old)
        cure = spelled(
            f"predictor.update(nextplace.load({str(kept)!r}).checkins)", f"nextplace update {path} {kept}"
        )
        notice(
            f"{path} had taken in {lacking:,} check-ins that the new model lacks, so it is kept as {kept}. "
            f"Delete that file, or add its rows with: {cure}"
        )
