"""What is known of a shard without opening it: salted hashes of its ids, and a summary.

Both lie beside the shard, and are written only under its write lock. Keys are added before the rows that they
stand for and dropped after them, so a crash can leave one too many, but never one too few.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ValidationError

from nextplace.data.ids import IdType
from nextplace.data.places import ALWAYS, NEVER
from nextplace.log.log import Calendar
from nextplace.log.outages import Outages, common_outages, gaps
from nextplace.log.stamps import ROW_BITS
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.removals import Hashes, id_hashes
from nextplace.predictor.shards.single import Size
from nextplace.predictor.store import StoreError
from nextplace.util.arrays import Bools, Texts
from nextplace.util.writing import flush_folder, replacing

_KINDS = ("user", "person", "place", "category")
_EMPTY = Size(0, 0, 0)


class ShardSummary(BaseModel):
    size: Size
    changed: bool  # since its fit on files
    facts: list[bool]
    id_types: dict[str, str]
    end: int
    quiet: list[tuple[int, int]]  # before its first check-in, in gaps of a day or more, and after its last
    outages: list[tuple[int, int]]

    @classmethod
    def of(cls, fitted: Fitted, changed: bool) -> Self:
        log, quiet = fitted.log, [(ALWAYS, NEVER)]
        if len(log):
            first, last = (log.timeline[0][[0, -1]] >> ROW_BITS).tolist()
            quiet = [(ALWAYS, first), *np.column_stack(gaps(log.timeline[0])).tolist(), (last, NEVER)]
        return cls(
            size=Size.of(fitted),
            changed=changed,
            facts=fitted.facts.tolist(),
            id_types={kind: np.dtype(found).name for kind, found in fitted.id_types.items()},
            end=log.own_calendar.end if len(log) else ALWAYS,
            quiet=quiet,
            outages=np.column_stack(log.own_calendar.outages).tolist(),
        )

    @classmethod
    def read(cls, shard: Path) -> Self:
        try:
            return cls.model_validate_json(shard.with_suffix(".json").read_bytes())
        except (OSError, ValidationError):
            raise _damaged(shard.with_suffix(".json")) from None

    def write(self, shard: Path) -> None:
        with replacing(shard.with_suffix(".json")) as file:
            file.write(self.model_dump_json().encode())


class Agreement(NamedTuple):
    """What all shards must take alike, so that their answers go together."""

    calendar: Calendar
    facts: Bools
    id_types: dict[str, IdType]

    @classmethod
    def of(cls, summaries: Sequence[ShardSummary]) -> Self:
        def spells(each: list[tuple[int, int]]) -> Outages:
            return Outages(*np.array(each, np.int64).reshape(-1, 2).T)

        quiet = spells([spell for each in summaries for spell in each.quiet])
        own = spells([spell for each in summaries for spell in each.outages])
        calendar = Calendar(max(each.end for each in summaries), common_outages(quiet, own, len(summaries)))
        types = set.intersection(*(set(each.id_types.items()) for each in summaries))
        facts = np.logical_or.reduce([each.facts for each in summaries])
        return cls(calendar, facts, {kind: np.dtype(name).type for kind, name in types})


def keys_for(kind: str, ids: Texts, salt: str) -> Hashes:
    if kind == "category":
        ids = np.array([each.casefold() for each in ids], object)
    return id_hashes(ids, salt) + np.uint64(_KINDS.index(kind))


def keys_in(fitted: Fitted, salt: str, since: Size = _EMPTY) -> Hashes:
    """Sorted. With `since`, it passes over what the log had at that size."""
    log, people = fitted.log, fitted.log.users.texts
    ids = (
        people[np.unique(log.user[since.checkins :])],
        people[since.users :],
        log.catalogue.ids.texts[since.places :],
        log.catalogue.categories.texts,
    )
    return np.unique(np.concatenate([keys_for(*each, salt) for each in zip(_KINDS, ids, strict=True)]))


def among(wanted: Hashes, keys: Hashes) -> Bools:
    if not len(keys):
        return np.zeros(len(wanted), bool)
    return np.asarray(keys[np.searchsorted(keys, wanted).clip(max=len(keys) - 1)] == wanted)


def read_keys(shard: Path) -> Hashes:
    """Mapped, so that a search reads only a few pages."""
    with suppress(OSError, ValueError), shard.with_suffix(".keys").open("rb") as file:
        return np.memmap(file, "<u8", "r") if file.read(1) else np.empty(0, np.uint64)
    raise _damaged(shard.with_suffix(".keys"))


def write_keys(shard: Path, keys: Hashes) -> None:
    with replacing(shard.with_suffix(".keys")) as file:
        file.write(keys.astype("<u8").tobytes())
    flush_folder(shard.parent)


def write_index(shard: Path, fitted: Fitted, salt: str, changed: bool) -> None:
    write_keys(shard, keys_in(fitted, salt))
    ShardSummary.of(fitted, changed).write(shard)


def _damaged(path: Path) -> StoreError:
    return StoreError(f"Cannot read {path}: it is missing or damaged. Restore a copy of its whole folder.")
