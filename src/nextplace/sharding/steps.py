"""The jobs of a fit. Rows go from their files to buckets by place, and from there to shards by user.

What `read` settles for each place is settled in the buckets, and what it settles for each user in the shards.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import safetensors.numpy

from nextplace.data.checkins import LABELS, Checkins
from nextplace.data.digest import hashed_ids
from nextplace.data.places import Places, coded, numbered
from nextplace.errors import NextplaceError
from nextplace.predictor.fitting import fit_replica
from nextplace.predictor.removals import without_unused
from nextplace.predictor.shards.index import write_index
from nextplace.predictor.shards.manifest import Manifest, shard_path
from nextplace.predictor.shards.routing import NO_PLACE_IDS, by_id, shards_of_pairs
from nextplace.predictor.shards.single import Size
from nextplace.predictor.store import Replica
from nextplace.readers.audit import Audit
from nextplace.readers.columns.lists import with_facts
from nextplace.readers.formats import pieces
from nextplace.readers.options import ReadOptions
from nextplace.readers.pipeline import Parsed, finish
from nextplace.readers.rows import Rows, concatenated, place_facts, taken
from nextplace.readers.streaming import LogFile, typed_pieces
from nextplace.readers.times.localise import localise, positions_of
from nextplace.readers.values import is_empty, positions_in
from nextplace.sharding.homes import tally
from nextplace.sharding.plan import ShardPlan
from nextplace.sharding.work import Report, gather, scatter
from nextplace.util.arrays import UNKNOWN, Arrays, Ints

WEIGHTS = "weights.safetensors"
_SINCE = ("position_since", "category_since", "name_since")
_ROW_BITS = 40


class Recipe(NamedTuple):
    model: str
    settings: Mapping[str, Any]
    seed: int
    weights: Arrays | None = None  # the first shard's, for the others

    def fit(self, source: Any) -> Replica:
        return fit_replica(source, self.model, self.settings, self.seed, "cpu", None, self.weights)


def read_files(shared: tuple[ReadOptions, int], job: tuple[int, list[LogFile]], out: Path) -> Report:
    """Type the rows of some files of one kind, and put each in the bucket of its place."""
    (options, buckets), (position, files) = shared, job
    holds, audit, held, written = files[0].holds, Audit(), list[Rows](), list[int]()

    def write() -> None:
        rows = {role: column for role, column in concatenated(held).items() if role not in LABELS}
        code, ids = numbered(rows["user" if holds == "friends" else "place"])
        if holds == "visits":
            rows["row"] = (position << _ROW_BITS) + sum(written) + np.arange(len(code))
        scatter(rows, by_id(np.asarray(ids, object), buckets)[code], out / holds, len(written))
        written.append(len(code))
        held.clear()

    for file in files:
        for rows in typed_pieces(file, options, audit):
            if holds == "visits" and is_empty(rows["place"]).any():
                raise NextplaceError(f"{file.path}: {NO_PLACE_IDS}")
            held.append(rows)
            if 2 * sum(len(next(iter(each.values()))) for each in held) >= pieces.PIECE_ROWS:
                write()
    if held:
        write()
    return {
        "checkins": sum(written) * (holds == "visits"),
        "integer_ids": sorted(audit.integer_ids()),
        "notices": list(audit.warnings()),
    }


def settle_places(timezone: str | None, files: tuple[list[Path], ...], out: Path) -> Report:
    """With all the rows of some places at hand: their facts, and where their visitors check in."""
    rows, venues, listed = map(gather, files)
    if rows is None:
        empty = pa.array([], pa.string())
        checkins = Checkins.build({"user": empty, "place": empty, "time": []}, None, listed)
    else:
        rows = rows if venues is None else with_facts(rows, venues)
        checkins = Checkins.build(localise(rows, listed, None, timezone, Audit()), None, listed)
        rows["lat"], rows["lon"] = positions_of(rows, listed, None)
        _keep({role: rows[role] for role in rows.keys() - {"category", "name"}}, out / "visits")
    places, tallied = checkins.places, tally(checkins)
    _keep(
        place_facts(places) | {"listed": places.listed} | dict(zip(_SINCE, places.since.T, strict=True)),
        out / "places",
    )
    _keep(dict(zip(tallied.column_names, tallied.columns, strict=True)), out / "tallies")
    return {"places": len(places)}


def _keep(rows: Rows, folder: Path) -> None:
    scatter(rows, np.zeros(len(next(iter(rows.values()))), np.int32), folder)


def split_bucket(shared: tuple[ShardPlan, Manifest], files: tuple[list[Path], ...], out: Path) -> Report:
    """Rows and friendships go to their user's shard, and a place to each shard that visits it."""
    (plan, manifest), (rows, places, pairs), parted = shared, map(gather, files), 0

    def shards_of(users: Any) -> Ints:
        code, ids = numbered(users)
        return plan.shards_of(hashed_ids(np.asarray(ids, object)))[code]

    if pairs is not None:
        shard = shards_of_pairs(shards_of(pairs["user"]), shards_of(pairs["friend"]))
        scatter(taken(pairs, shard != UNKNOWN), shard[shard != UNKNOWN], out / "friends")
        parted = int((shard == UNKNOWN).sum())
    if places is not None:
        needed = np.empty(0, np.int64)
        if rows is not None:
            scatter(rows, shard := shards_of(rows["user"]), out / "visits")
            needed = np.unique(positions_in(rows["place"], places["place"]).astype(np.int64) << 32 | shard)
        unvisited = np.setdiff1d(np.arange(len(places["lat"])), needed >> 32)
        nearest = manifest.nearest(places["lat"][unvisited], places["lon"][unvisited]).clip(0)
        scatter(
            taken(places, np.append(needed >> 32, unvisited)),
            np.append(needed & 0xFFFFFFFF, nearest),
            out / "places",
        )
    return {"parted": parted}


def fit_shard(
    shared: tuple[Recipe, ReadOptions, Audit, str], job: tuple[int, tuple[list[Path], ...]], out: Path
) -> Report:
    (recipe, options, blank, salt), (number, files) = shared, job
    notes = list[str]()

    def checkins() -> Checkins:
        found, audit = finish(
            Parsed(_in_file_order(files[0]), gather(files[2]), None, blank.blank()), options
        )
        notes.extend(audit.notes)
        return without_unused(_with_places(found, files[1]))

    replica, file = recipe.fit(checkins), shard_path(out, number)
    replica.save(file)
    fitted = replica.fitted
    write_index(file, fitted, salt, changed=False)
    if recipe.weights is None and fitted.model.has_weights():
        safetensors.numpy.save_file(fitted.model.arrays(), out / WEIGHTS)
    return Size.of(fitted)._asdict() | {"reading": dict(fitted.reading), "notices": notes * (number == 0)}


def _in_file_order(files: list[Path]) -> Rows:
    rows = gather(files)
    assert rows is not None  # every shard has a user
    order = np.argsort(rows["row"], kind="stable")
    return {role: rows.pop(role).take(order) for role in list(rows)} | {
        "table": np.zeros(len(order), np.int32)
    }


def _with_places(checkins: Checkins, files: list[Path]) -> Checkins:
    """With what the whole log knows of the places, where a shard's own rows might say less, or otherwise."""
    rows = gather(files)
    assert rows is not None
    code, ids = coded(rows["place"])
    rows = taken(rows, np.argsort(code))
    category, categories = coded(rows["category"])
    places = Places(
        ids=ids,
        lat=rows["lat"],
        lon=rows["lon"],
        category=category,
        categories=categories,
        name=np.asarray(rows["name"], object),
        listed=rows["listed"],
        since=np.column_stack([rows[name] for name in _SINCE]),
        closed=np.nan_to_num(rows["closed"], nan=UNKNOWN).astype(np.int8),
    )
    own = positions_in(pa.array(checkins.places.ids, pa.string()), rows["place"])
    return replace(checkins, places=places, place_code=own[checkins.place_code])


def refit_shard(recipe: Recipe, file: Path) -> Arrays:
    """Returns the weights, if the model has any."""
    replica = recipe.fit(Replica.open(file))
    replica.save(file)
    return replica.fitted.model.arrays() if replica.fitted.model.has_weights() else {}
