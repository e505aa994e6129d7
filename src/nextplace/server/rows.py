"""A request's rows, as the readers take them. A refusal names the field at fault."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from nextplace.errors import NextplaceError
from nextplace.predictor.fitted import FutureTimeError
from nextplace.predictor.given_dates import DateOrderError, given_times
from nextplace.readers import as_id, parse_time
from nextplace.server.schemas import Visit
from nextplace.util.arrays import Floats

STRICT: dict[str, Any] = {"strict": True}


class GivenRows:
    def __init__(self, rows: Sequence[Visit], reading: Mapping[str, Any], field: str = "") -> None:
        placeless = next((number for number, row in enumerate(rows) if row.place is None), None)
        # Taking the nearest would hide a client's mistake.
        if placeless is not None and not reading.get("places_formed"):
            raise NextplaceError(
                f"{field}[{placeless}].place: it is required, since this model's places were given by id."
            )
        self.records = [row.model_dump(exclude_none=True) for row in rows]
        self._day_first, self._field = reading.get("day_first"), field
        self._check_times("end")  # reading would only count these

    @contextmanager
    def naming_field(self) -> Iterator[None]:
        try:
            yield
        except FutureTimeError as error:
            theirs = np.array([row["user"] == error.user for row in self.records])
            latest = np.where(theirs, self._seconds([row["time"] for row in self.records]), -np.inf).argmax()
            raise NextplaceError(f"[{latest}].time: {error}") from error
        except NextplaceError:
            self._check_times("time")
            raise

    def _check_times(self, name: str) -> None:
        rows = self.records
        numbers = [number for number, row in enumerate(rows) if name in row]
        if not numbers:
            return
        number = numbers[0]
        try:
            for unread in np.flatnonzero(np.isnan(self._seconds([rows[each][name] for each in numbers])))[:1]:
                number = numbers[unread]
                parse_time(rows[number][name], self._day_first)
        except NextplaceError as error:
            number = numbers[error.position] if isinstance(error, DateOrderError) else number
            raise NextplaceError(f"{self._field}[{number}].{name}: {error}") from error

    def _seconds(self, times: list[Any]) -> Floats:
        return given_times(list(map(as_id, times)), self._day_first).seconds
