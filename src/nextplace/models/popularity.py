"""The most visited places, as they stood at each point of the log."""

import numpy as np

from nextplace.log import Log
from nextplace.log.stamps import ROW_MASK
from nextplace.util.arrays import UNKNOWN, Ints
from nextplace.util.compiled import kernel


def most_visited(log: Log, as_of: Ints, k: int) -> Ints:
    """[len(as_of), k] existing places, most visited first, padded with UNKNOWN."""
    points, which = np.unique(as_of, return_inverse=True)
    size = len(log.catalogue.ids)
    tiebreak = log.catalogue.tiebreak[:size]
    visits = log.by_place.count_before(np.arange(size), np.full(size, points[0]))
    contenders = np.flatnonzero(log.existing(int(points[0])))
    if len(contenders) > k:
        contenders = contenders[visits[contenders] >= np.partition(visits[contenders], -k)[-k]]
    leaders = contenders[np.lexsort((tiebreak[contenders], -visits[contenders]))][:k]
    top = np.full((len(points), k), UNKNOWN, np.int32)
    top[0, : len(leaders)] = leaders
    if len(points) > 1:
        seen = np.searchsorted(log.timeline[0], points)
        _roll_forward(top, visits, tiebreak, log.place[log.timeline[0][seen[0] : seen[-1]] & ROW_MASK], seen)
    return top[which]


@kernel
def _roll_forward(top: Ints, visits: Ints, tiebreak: Ints, arrivals: Ints, seen: Ints) -> None:
    """Fill each row of `top` from the one before. Counts only rise, so a visit moves one place up."""
    k = top.shape[1]
    for point in range(1, len(top)):
        leaders = top[point]
        for at in range(k):
            leaders[at] = top[point - 1, at]
        for place in arrivals[seen[point - 1] - seen[0] : seen[point] - seen[0]]:
            visits[place] += 1
            if leaders[k - 1] != UNKNOWN and visits[place] < visits[leaders[k - 1]]:
                continue
            at = 0
            while at < k and leaders[at] != place and leaders[at] != UNKNOWN:
                at += 1
            while at > 0:
                rival = leaders[at - 1]
                if (visits[rival], tiebreak[place]) > (visits[place], tiebreak[rival]):
                    break
                if at < k:
                    leaders[at] = rival
                at -= 1
            if at < k:
                leaders[at] = place
