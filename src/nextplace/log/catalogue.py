"""The users and places of a growing log. A code, once given, never changes."""

from functools import cached_property

import numpy as np
import pandas as pd

from nextplace.data.places import ALWAYS, CATEGORY, NAME, NEVER, POSITION, Places
from nextplace.util.arrays import UNKNOWN, Bools, Ints, Texts, extended

_COLUMNS = ("lat", "lon", "category", "name", "listed", "since", "closed")


class Ids:
    """Texts numbered in order of arrival."""

    def __init__(self, texts: Texts) -> None:
        self._texts = texts
        self._size = len(texts)

    def __len__(self) -> int:
        return self._size

    @property
    def texts(self) -> Texts:
        return self._texts[: self._size]

    @cached_property
    def _code(self) -> dict[str, int]:
        return dict(zip(self.texts.tolist(), range(self._size), strict=True))

    def find(self, texts: Texts) -> Ints:
        """The code of each text, or UNKNOWN."""
        return np.array([self._code.get(text, UNKNOWN) for text in texts], np.int32)

    def propose(self, distinct: Texts) -> Ints:
        """The codes that these texts have, or would get if they were added."""
        codes = self.find(distinct)
        new = codes == UNKNOWN
        codes[new] = self._size + np.arange(new.sum())
        return codes

    def add(self, distinct: Texts) -> Ints:
        codes = self.propose(distinct)
        new = codes >= self._size
        self._code.update(zip(distinct[new].tolist(), codes[new].tolist(), strict=True))
        self._size += int(new.sum())
        self._texts = extended(self._texts, self._size, "")
        self._texts[codes[new]] = distinct[new]
        return codes


class Catalogue:
    """A table of places that can grow. Its arrays may be longer than `len(ids)`.

    A place list replaces what is known of a place, and a check-in only fills gaps.
    """

    def __init__(self, places: Places) -> None:
        self.ids, self.categories = Ids(places.ids), Ids(places.categories)
        self.lat, self.lon, self.category, self.name = places.lat, places.lon, places.category, places.name
        self.listed, self.since, self.closed = places.listed, places.since, places.closed
        self._unshare(*_COLUMNS)
        self.tiebreak = _tiebreak(places.ids)
        self.closed_codes = np.flatnonzero(self.closed == 1)

    def table(self) -> Places:
        """A view of the places as they stand, which later additions leave as it is."""
        size = len(self.ids)
        return Places(
            ids=self.ids.texts,
            lat=self.lat[:size],
            lon=self.lon[:size],
            category=self.category[:size],
            categories=self.categories.texts,
            name=self.name[:size],
            listed=self.listed[:size],
            since=self.since[:size],
            closed=self.closed[:size],
        )

    def changed_by(self, places: Places) -> Bools:
        """Which of these places are new, or say something new."""
        code = self.ids.find(places.ids)
        changed: Bools = code == UNKNOWN
        if not changed.all():
            changed |= np.any(list(self._changes(places, code).values()), axis=0)
        return changed

    def add(self, places: Places) -> tuple[Ints, Ints]:
        """Take in places. Returns their codes, and those that moved."""
        before = len(self.ids)
        code = self.ids.add(places.ids)
        if len(self.ids) > before:
            self._grow(len(self.ids))
            self.tiebreak[before : len(self.ids)] = _tiebreak(self.ids.texts[before:])
        changes = self._changes(places, code)
        for column, which in changes.items():
            if not which.any():
                continue
            values = getattr(places, column)[which]
            if column == "since":
                values = np.minimum(values, self.since[code[which]])
            elif column == "category":
                used, index = np.unique(values, return_inverse=True)
                values = self.categories.add(places.categories[used])[index]
            if code[which].min() < before:
                self._unshare(column)
            getattr(self, column)[code[which]] = values
        if changes["closed"].any():
            self.closed_codes = np.flatnonzero(self.closed == 1)
        return code, code[changes["lat"] | changes["lon"]]

    def _changes(self, places: Places, code: Ints) -> dict[str, Bools]:
        """For each column, which of these places change it."""
        since = self.since[code]
        counts = (places.since == ALWAYS) | (places.since != NEVER) & (since == NEVER)
        category = np.append(self.categories.propose(places.categories), UNKNOWN)[places.category]
        return {
            "lat": counts[:, POSITION] & (places.lat != self.lat[code]),
            "lon": counts[:, POSITION] & (places.lon != self.lon[code]),
            "category": counts[:, CATEGORY] & (category != self.category[code]),
            "name": counts[:, NAME] & (places.name != self.name[code]),
            "listed": places.listed > self.listed[code],
            "since": (places.since < since).any(axis=1),
            "closed": (places.closed != UNKNOWN) & (places.closed != self.closed[code]),
        }

    def _unshare(self, *columns: str) -> None:
        for column in columns:
            setattr(self, column, getattr(self, column).copy())

    def _grow(self, size: int) -> None:
        self.lat, self.lon = extended(self.lat, size, np.nan), extended(self.lon, size, np.nan)
        self.category, self.name = extended(self.category, size, UNKNOWN), extended(self.name, size, "")
        self.listed, self.since = extended(self.listed, size), extended(self.since, size, NEVER)
        self.closed, self.tiebreak = extended(self.closed, size, UNKNOWN), extended(self.tiebreak, size)


def _tiebreak(ids: Texts) -> Ints:
    """A fixed order of places that depends on neither the answer nor the order in which rows came."""
    return pd.util.hash_array(ids, categorize=False).view(np.int64)
