"""A fitted model as bytes: named arrays in safetensors' layout, with texts as JSON. Nothing is pickled."""

import json
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from nextplace.data.checkins import Checkins
from nextplace.data.places import Places
from nextplace.log import Log
from nextplace.models import create
from nextplace.predictor.fitted import Fitted
from nextplace.util.arrays import UNKNOWN

_ROWS = ("time", "offset", "duration", "friends")
_PLACE_NUMBERS = ("lat", "lon", "category", "listed", "since")
_PLACE_TEXTS = ("ids", "categories", "name")
_WEIGHTS = "weights/"


def pack(fitted: Fitted) -> bytes:
    checkins = fitted.checkins()
    about = {
        "model": fitted.name,
        "settings": fitted.model.settings.model_dump(mode="json"),
        "reading": dict(fitted.reading),
        "integer_ids": sorted(fitted.integer_ids),
    }
    arrays = {
        "about": _as_json(about),
        "arrived": fitted.arrivals(),
        "user": checkins.user_code,
        "place": checkins.place_code,
        "users": _as_json(checkins.users.tolist()),
        **{name: getattr(checkins, name) for name in _ROWS},
        **{f"places/{name}": getattr(checkins.places, name) for name in _PLACE_NUMBERS},
        **{f"places/{name}": _as_json(getattr(checkins.places, name).tolist()) for name in _PLACE_TEXTS},
        **{_WEIGHTS + name: array for name, array in fitted.model.arrays().items()},
    }
    # safetensors writes an array's memory as it lies, whatever its strides.
    return safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def unpack(packed: bytes) -> Fitted:
    arrays = safetensors.numpy.load(packed)
    about = _from_json(arrays["about"])
    model = create(about["model"], about["settings"])
    model.restore({name[len(_WEIGHTS) :]: arrays[name] for name in arrays if name.startswith(_WEIGHTS)})
    places = Places(
        **{name: arrays[f"places/{name}"] for name in _PLACE_NUMBERS},
        **{name: np.array(_from_json(arrays[f"places/{name}"]), object) for name in _PLACE_TEXTS},
    )
    arrays.setdefault("duration", np.full(len(arrays["time"]), UNKNOWN, np.int32))  # format 1 has none
    rows: dict[str, Any] = {name: arrays[name] for name in _ROWS}
    checkins = Checkins(
        arrays["user"],
        arrays["place"],
        users=np.array(_from_json(arrays["users"]), object),
        places=places,
        **rows,
    )
    integer_ids = frozenset(about.get("integer_ids", ()))  # format 1 has only text
    return Fitted(about["model"], model, Log(checkins), about["reading"], arrays["arrived"], integer_ids)


def _as_json(value: Any) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _from_json(array: NDArray[np.uint8]) -> Any:
    return json.loads(array.tobytes())
