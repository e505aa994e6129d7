"""The users and places of a growing log. A code, once given, never changes."""

from functools import cached_property

import numpy as np
import pandas as pd

from nextplace.data.places import CATEGORY, NAME, NEVER, POSITION, Places
from nextplace.util.arrays import UNKNOWN, Ints, Texts, extended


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
    """A table of places that can grow. Its arrays may be longer than `len(ids)`."""

    def __init__(self, places: Places) -> None:
        self.ids, self.categories = Ids(places.ids), Ids(places.categories)
        self.lat, self.lon = places.lat.copy(), places.lon.copy()
        self.category, self.name = places.category.copy(), places.name.copy()
        self.listed, self.since = places.listed.copy(), places.since.copy()
        self.tiebreak = _tiebreak(places.ids)

    def table(self) -> Places:
        """A view of the places as they stand."""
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
        )

    def add(self, places: Places) -> tuple[Ints, Ints]:
        """Take in places, keeping the earliest of each fact. Returns their codes, and those that moved."""
        before = len(self.ids)
        code = self.ids.add(places.ids)
        if len(self.ids) > before:
            self._grow(len(self.ids))
            self.tiebreak[before : len(self.ids)] = _tiebreak(self.ids.texts[before:])
        earlier = places.since < self.since[code]
        self.since[code] = np.minimum(places.since, self.since[code])
        self.listed[code] |= places.listed

        moved = earlier[:, POSITION] & ((places.lat != self.lat[code]) | (places.lon != self.lon[code]))
        self.lat[code[moved]], self.lon[code[moved]] = places.lat[moved], places.lon[moved]
        named, categorised = earlier[:, NAME], earlier[:, CATEGORY]
        self.name[code[named]] = places.name[named]
        used, which = np.unique(places.category[categorised], return_inverse=True)
        self.category[code[categorised]] = self.categories.add(places.categories[used])[which]
        return code, code[moved]

    def _grow(self, size: int) -> None:
        self.lat, self.lon = extended(self.lat, size, np.nan), extended(self.lon, size, np.nan)
        self.category, self.name = extended(self.category, size, UNKNOWN), extended(self.name, size, "")
        self.listed, self.since = extended(self.listed, size), extended(self.since, size, NEVER)
        self.tiebreak = extended(self.tiebreak, size)


def _tiebreak(ids: Texts) -> Ints:
    """A fixed order of places that depends on neither the answer nor the order in which rows came."""
    return pd.util.hash_array(ids, categorize=False).view(np.int64)
