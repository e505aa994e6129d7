"""A fitted model as bytes: named arrays in safetensors' layout, with texts as JSON. Nothing is pickled."""

import json
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from nextplace.data.checkins import Checkins
from nextplace.data.digest import digest, hashed_ids
from nextplace.data.pending import Pending
from nextplace.data.places import Places
from nextplace.log import Log
from nextplace.models import create
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.removals import Removal
from nextplace.util.arrays import UNKNOWN, Arrays

_ROWS = ("time", "offset", "duration", "friends")
_TEXTS = ("users", "places/ids", "places/categories", "places/name", "pending/users", "pending/poll_place")


class Outline(NamedTuple):
    """What a new fit must know of the model that it replaces."""

    lineage: tuple[str, ...]
    removals: tuple[Removal, ...]
    holds_more: bool  # than a fit on the same files might: rows from updates, or closed places


def pack(fitted: Fitted) -> list[memoryview]:
    """The bytes, in parts that are not joined, since that would take their memory again."""
    checkins = fitted.checkins()
    about = {
        "model": fitted.name,
        "settings": fitted.model.settings.model_dump(mode="json"),
        "reading": dict(fitted.reading),
        "integer_ids": sorted(fitted.integer_ids),
        "weights_id": fitted.weights_id,
        "lineage": fitted.lineage,
        "removals": [
            vars(each) | {"users": len(each.users), "rows": len(each.rows)} for each in fitted.removals
        ],
    }
    hashes = [hashes for each in fitted.removals for hashes in (each.users, each.rows)]
    arrays = {
        "about": _as_json(about),
        "arrived": fitted.arrivals(),
        "user": checkins.user_code,
        "place": checkins.place_code,
        "users": checkins.users,
        "removed": np.concatenate([np.empty(0, np.uint64), *hashes]),
        **{name: getattr(checkins, name) for name in _ROWS},
        **{f"places/{name}": array for name, array in vars(checkins.places).items()},
        **{f"pending/{name}": array for name, array in fitted.pending.arrays().items()},
        **{f"weights/{name}": array for name, array in fitted.model.arrays().items()},
    }
    arrays |= {name: _as_json(arrays[name].tolist()) for name in _TEXTS}
    return _laid_out(arrays)


def _laid_out(arrays: Arrays) -> list[memoryview]:
    """As `safetensors.numpy.save` does, which holds two more copies of every array."""
    header, parts, size = {}, [], 0
    for name, array in sorted(arrays.items(), key=lambda item: -item[1].itemsize):  # so each is aligned
        kind = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": (size, size + array.nbytes)}
        parts.append(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).ravel().view(np.uint8).data)
        size += array.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return [memoryview(len(text).to_bytes(8, "little") + text), *parts]


def arrays_in(packed: bytes) -> Arrays:
    return safetensors.numpy.load(packed)


def outline(arrays: Arrays, format_1_lineage: str | None) -> Outline:
    about = _decode(arrays, format_1_lineage)
    changed = bool(arrays["arrived"].any() or (arrays["places/closed"] == 1).any())
    return Outline(tuple(about["lineage"]), _removals(about, arrays), changed)


def unpack(arrays: Arrays, format_1_lineage: str | None) -> Fitted:
    about = _decode(arrays, format_1_lineage)

    def part(prefix: str) -> Arrays:
        return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

    model = create(about["model"], about["settings"])
    model.restore(part("weights/"))
    rows: dict[str, Any] = {name: arrays[name] for name in _ROWS}
    places = Places(**part("places/"))
    return Fitted(
        name=about["model"],
        model=model,
        log=Log(Checkins(arrays["user"], arrays["place"], users=arrays["users"], places=places, **rows)),
        reading=about["reading"],
        integer_ids=frozenset(about["integer_ids"]),
        pending=Pending.from_arrays(part("pending/")),
        arrived=arrays["arrived"],
        weights_id=about["weights_id"],
        lineage=tuple(about["lineage"]),
        removals=_removals(about, arrays),
    )


def _decode(arrays: Arrays, format_1_lineage: str | None) -> Any:
    """Bring the arrays to their form in memory, and return what is said about them."""
    arrays |= {name: np.array(_from_json(arrays[name]), object) for name in _TEXTS if name in arrays}
    about = _from_json(arrays["about"])
    if format_1_lineage is not None:
        _upgrade(about, arrays, format_1_lineage)
    return about


def _removals(about: dict[str, Any], arrays: Arrays) -> tuple[Removal, ...]:
    sizes = [each[kind] for each in about["removals"] for kind in ("users", "rows")]
    hashes = iter(np.split(arrays["removed"], np.cumsum(sizes, dtype=int)))
    return tuple(
        Removal(**each | {"users": next(hashes), "rows": next(hashes)}) for each in about["removals"]
    )


def _upgrade(about: dict[str, Any], arrays: Arrays, lineage: str) -> None:
    """Add what format 1 lacks. It knew a model of positions by the ids of its places."""
    ids = arrays["places/ids"]
    if any(each.startswith("geo:") for each in ids[np.unique(arrays["place"][~arrays["arrived"]])]):
        about["reading"]["places_formed"] = True
    salt = digest(str(lineage))[:32]
    about |= {"integer_ids": [], "weights_id": salt, "lineage": [salt], "removals": []}
    arrays |= {f"pending/{name}": array for name, array in Pending.empty().arrays().items()}
    arrays["duration"] = np.full(len(arrays["time"]), UNKNOWN, np.int32)
    arrays["places/closed"], arrays["removed"] = np.full(len(ids), UNKNOWN, np.int8), np.empty(0, np.uint64)
    if (number := arrays.get("weights/vocabulary.category")) is not None:  # it knew them by their places
        category = arrays["places/category"][arrays["weights/vocabulary.place_code"][number > 0]]
        keys = np.zeros(arrays["weights/vocabulary.category_count"][0] + 1, np.int64)
        keys[number[number > 0]] = hashed_ids(arrays["places/categories"]).view(np.int64)[category]
        arrays["weights/vocabulary.category_key"] = keys


def _as_json(value: Any) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _from_json(array: NDArray[np.uint8]) -> Any:
    return json.loads(array.tobytes())
