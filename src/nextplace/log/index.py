"""The log's arrays as compiled kernels take them."""

from typing import NamedTuple

from nextplace.log.postings import PostingLists
from nextplace.log.quadtree import QuadtreeCells
from nextplace.log.stamps import END
from nextplace.util.arrays import Bools, Ints
from nextplace.util.compiled import subroutine


class Index(NamedTuple):
    """Arrays may have spare room at their ends. A kernel must ignore every stamp from its `as_of` on."""

    # By row
    user: Ints
    place: Ints
    preceding: Ints  # the stamps of the same user's check-ins before and after it, or END
    following: Ints
    # Stamps in rising order
    timeline: PostingLists  # all under the key 0
    by_user: PostingLists
    by_place: PostingLists
    by_region: PostingLists
    friends: PostingLists  # holds user codes in place of stamps
    # By place
    places: int
    category: Ints
    listed: Bools
    tiebreak: Ints
    cells: QuadtreeCells
    categories: int


@subroutine
def exists(index: Index, place: int, as_of: int) -> bool:
    """A place exists from its first check-in, or from the start if it is listed."""
    visits = index.by_place
    if visits.size[place] > 0 and (as_of >= END or visits.stamps[visits.start[place]] < as_of):
        return True
    return bool(index.listed[place])
