"""Where a table starts among the first rows of a text file or sheet, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from nextplace.readers import layouts
from nextplace.readers.roles import recognised
from nextplace.readers.values import as_id

HEAD_ROWS = 50
_EDGES = r"(?i)(source|src|from|node)[^\t]*\t(target|dst|dest|to|node)"


class Header(NamedTuple):
    evidence: tuple[int, int]  # how sure it is: names that mean something, then width
    start: int  # how many rows come before the data
    names: list[str]
    layout: layouts.Layout = layouts.TABLE


class Expected(NamedTuple):
    """What the caller has said of a source."""

    name: str  # what to call it if it is in memory
    encoding: str | None = None
    named: Collection[str] = ()  # its columns
    place_list: bool = False


def find_header(rows: Sequence[Sequence[str]], expected: Expected) -> Header:
    """The row that names the most known columns, passing over titles; or else a layout with no header."""
    named = expected.named
    filled = [number for number, row in enumerate(rows) if any(map(str.strip, row))]
    if not filled:
        return Header((0, 0), len(rows), [])
    best = max(filled, key=lambda number: recognised(rows[number], named))
    known = recognised(rows[best], named)
    width = Counter(len(rows[number]) for number in filled).most_common(1)[0][0]
    first = next(number for number in filled if len(rows[number]) == width)

    headed = recognised(rows[best], [name for name in named if not name.isdigit()]) >= 2
    published = None if headed else layouts.by_shape(rows, expected.place_list)
    numbers = [str(number + 1) for number in range(width)]
    numbered = bool(named) and all(name.isdigit() for name in named) and not set(named) <= set(rows[best])
    if numbered and not headed:
        return Header((0, width), first, numbers, published[1] if published else layouts.TABLE)
    if published and known < 2:
        return Header(
            (len(published[0]), width), first, published[0] + numbers[len(published[0]) :], published[1]
        )
    if known < 2:
        best = first
        if width == 2 and not recognised(rows[first], named) and not re.match(_EDGES, "\t".join(rows[first])):
            return Header((0, width), first, ["1", "2"], layouts.PAIRS)
    names = [as_id(name) for name in rows[best]]
    # Some programs end the header with a separator, or each row but the header.
    below = [row for row in rows[best + 1 :] if len(row) == width]
    if (
        below
        and not any(names[width:])
        and not any(cell.strip() for row in below for cell in row[len(names) :])
    ):
        names = (names + [""] * width)[:width]
    return Header((known if known > 1 else 0, width), best + 1, names)
