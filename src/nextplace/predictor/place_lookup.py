"""Places' codes back as their ids, facts and names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nextplace.data.places import CATEGORY, NAME, POSITION, Places
from nextplace.predictor.fitted import Fitted, facts_given
from nextplace.util.arrays import UNKNOWN, Arrays, Ints

_FACTS = {"lat": POSITION, "lon": POSITION, "category": CATEGORY, "name": NAME}


class PlaceLookup(Sequence[str]):
    """What is known of the log's places and, after them, of a raw history's.

    An item is what a reason calls the place. The last is for a `here` that is at no known place.
    """

    def __init__(self, fitted: Fitted, foreign: Places | None = None) -> None:
        self._own, self._foreign, self._facts = fitted.log.places, foreign, fitted.facts
        if foreign is not None:
            self._facts = self._facts | facts_given(foreign)

    def __len__(self) -> int:
        return len(self._own) + len(self._foreign or ()) + 1

    def __getitem__(self, code: Any) -> Any:
        table = self._own
        if code >= len(self):
            raise IndexError(code)
        if code == len(self) - 1:
            return "their position"
        if code >= len(table) and self._foreign is not None:
            table, code = self._foreign, code - len(table)
        category = table.category[code]
        if table.name[code] or category != UNKNOWN:
            return table.name[code] or f"the {table.categories[category]}"
        return "place " * table.ids[code][:1].isdigit() + table.ids[code]  # "after 5" would read as an hour

    def describe(self, codes: Ints) -> Arrays:
        """The ids of these places, and a column for each fact that any place has."""
        own = codes < len(self._own)
        if self._foreign is None or own.all():
            return self._columns(self._own, codes)
        first = self._columns(self._own, codes[own])
        second = self._columns(self._foreign, codes[~own] - len(self._own))
        order = np.argsort(np.argsort(~own, kind="stable"))
        return {name: np.concatenate([first[name], second[name]])[order] for name in first}

    def _columns(self, table: Places, codes: Ints) -> Arrays:
        columns: Arrays = {"place": table.ids[codes]}
        for name, fact in _FACTS.items():
            if self._facts[fact]:
                values = table.category_names(codes) if fact == CATEGORY else getattr(table, name)[codes]
                columns[name] = values if fact == POSITION else np.where(values == "", np.array(None), values)
        return columns
