"""Finding users and places by what somebody types, in any letter case and with or without accents."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextplace.util.arrays import Ints, Texts

NO_MATCH, CONTAINS, BEGINS, EQUALS, IDENTICAL = range(5)

_LATIN = [chr(code) for code in (*range(0x41, 0x250), *range(0x1E00, 0x1F00))]
_BARE = {letter: unicodedata.normalize("NFD", letter)[0] for letter in _LATIN}


def closeness(texts: Texts, typed: str) -> Ints:
    """How well each text matches, from NO_MATCH to IDENTICAL."""
    column, pattern = pa.array(texts, pa.large_string()), _pattern(typed)
    level, matching = np.zeros(len(texts), np.int8), np.arange(len(texts))
    for narrower in (pattern, f"^{pattern}", f"^{pattern}$"):
        found = pc.match_substring_regex(column, narrower, ignore_case=True)
        column, matching = column.filter(found), matching[found.to_numpy(zero_copy_only=False)]
        level[matching] += 1
    level[matching[texts[matching] == typed]] = IDENTICAL
    return level


def best(level: Ints, checkins: Ints, count: int) -> Ints:
    """The positions of the closest matches, and among equally close ones of the busiest."""
    found = np.flatnonzero(level)
    merit = level[found].astype(np.int64) << 32 | checkins[found]
    if len(found) > count:
        leading = merit >= np.partition(merit, -count)[-count]
        found, merit = found[leading], merit[leading]
    return found[np.argsort(-merit, kind="stable")[:count]]


def _pattern(typed: str) -> str:
    """A regular expression in which each Latin letter stands for all its accented forms."""
    classes = []
    for letter in unicodedata.normalize("NFC", typed):
        forms = [each for each, bare in _BARE.items() if bare == _BARE.get(letter)] or [letter]
        classes.append("[" + "".join(f"\\x{{{ord(each):x}}}" for each in forms) + "]")
    return "".join(classes)
