"""Ids in the caller's type. Inside, every id is text; those that came as integers go back as integers."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nextplace.util.arrays import Bools, Texts

IdType = type[np.int64] | type[np.uint64] | type[np.object_]


def id_type(ids: Texts) -> IdType:
    """The integer type that holds all these ids and spells each as it stands, else that of text."""
    texts = pa.array(ids, pa.string())
    for integer in (np.int64, np.uint64):
        try:
            numbers = texts.cast(pa.from_numpy_dtype(integer))
        except pa.ArrowInvalid:
            continue
        if pc.all(pc.equal(numbers.cast(pa.string()), texts), skip_nulls=False, min_count=0).as_py():
            return integer
    return np.object_


def typed(ids: Texts, integer: IdType | None) -> NDArray[Any]:
    """Ids in the caller's type. If one, such as an unknown user's, is no such integer, all are text."""
    if integer is None:
        return ids
    try:
        numbers = ids.astype(integer)
    except (TypeError, ValueError, OverflowError):
        return ids
    return numbers if (numbers.astype(str) == ids).all() else ids


class IdColumn(np.ndarray[Any, Any]):
    """An array of ids in which 111 and "111" are one id. A plain array would silently match nothing."""

    def __eq__(self, other: object) -> Any:
        return np.equal(*_alike(self, other))

    def __ne__(self, other: object) -> Any:
        return np.not_equal(*_alike(self, other))

    def __contains__(self, id: object) -> bool:
        return bool((self == id).any())

    def isin(self, ids: Any) -> Bools:
        """Which entries are among these ids."""
        own, wanted = _alike(self, list(ids) if isinstance(ids, set | frozenset | range) else ids)
        return np.asarray(pd.Index(own).isin(np.ravel(wanted)))

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if func is np.isin and len(args) > 1:
            return np.asarray(args[0]).view(IdColumn).isin(args[1]) ^ kwargs.get("invert", False)
        return super().__array_function__(func, types, args, kwargs)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from ids is not ids."""
        return array[()] if return_scalar else np.asarray(array)


def _alike(first: Any, second: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Both as numbers if both are, and otherwise both as text."""
    arrays = np.asarray(first), np.asarray(second)
    if all(array.dtype.kind in "iuf" for array in arrays):
        return arrays
    return _texts(arrays[0]), _texts(np.asarray(second, object))


def _texts(ids: NDArray[Any]) -> Texts:
    def text(id: Any) -> str:
        return str(int(id) if isinstance(id, float) and id.is_integer() else id)

    code, distinct = pd.factorize(ids.ravel(), use_na_sentinel=False)
    return np.array([text(id) for id in distinct], object)[code].reshape(ids.shape)
