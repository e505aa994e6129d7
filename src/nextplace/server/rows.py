"""A request's rows, read as the model's own were. A refusal names the field at fault."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError
from nextplace.predictor.fitted import Fitted, FutureTimeError
from nextplace.predictor.given_dates import DateOrderError, given_times
from nextplace.readers import as_id, parse_time
from nextplace.server.schemas import Visit
from nextplace.util.arrays import Floats


def new_rows(fitted: Fitted, rows: Sequence[Visit]) -> Checkins:
    batch = _read(fitted.read_next, fitted, rows)
    try:
        fitted.refuse_future(batch)
    except FutureTimeError as error:
        theirs = np.array([row.user == error.user for row in rows])
        latest = np.where(theirs, _seconds(fitted, [row.time for row in rows]), -np.inf).argmax()
        raise NextplaceError(f"[{latest}].time: {error}") from error
    return batch


def unwanted_rows(fitted: Fitted, rows: Sequence[Visit]) -> Checkins:
    return _read(fitted.read_unwanted, fitted, rows)


def history_rows(fitted: Fitted, rows: Sequence[Visit]) -> Checkins:
    return _read(fitted.read, fitted, rows, "history", one_person=True)


def _read(
    read: Callable[..., Checkins], fitted: Fitted, rows: Sequence[Visit], field: str = "", **options: Any
) -> Checkins:
    placeless = next((number for number, row in enumerate(rows) if row.place is None), None)
    if placeless is not None and not fitted.forms_places:  # taking the nearest would hide a client's mistake
        raise NextplaceError(
            f"{field}[{placeless}].place: it is required, since this model's places were given by id."
        )
    given = [row.model_dump(exclude_none=True) for row in rows]
    _check_times(fitted, given, "end", field)  # reading would only count these
    try:
        return read(given, strict=True, **options)
    except NextplaceError:
        _check_times(fitted, given, "time", field)
        raise


def _check_times(fitted: Fitted, rows: list[dict[str, Any]], name: str, field: str) -> None:
    numbers = [number for number, row in enumerate(rows) if name in row]
    if not numbers:
        return
    number = numbers[0]
    try:
        for unread in np.flatnonzero(np.isnan(_seconds(fitted, [rows[each][name] for each in numbers])))[:1]:
            number = numbers[unread]
            parse_time(rows[number][name], fitted.reading.get("day_first"))
    except NextplaceError as error:
        number = numbers[error.position] if isinstance(error, DateOrderError) else number
        raise NextplaceError(f"{field}[{number}].{name}: {error}") from error


def _seconds(fitted: Fitted, times: list[Any]) -> Floats:
    return given_times(list(map(as_id, times)), fitted.reading.get("day_first")).seconds
