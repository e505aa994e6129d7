"""Giving every user a shard. Neighbours stay together, since most evidence is local."""

import heapq
from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import numpy as np

from nextplace.data.geography import points_km
from nextplace.predictor.memory import USUAL_SHARD
from nextplace.predictor.removals import Hashes
from nextplace.sharding.homes import Homes
from nextplace.util.arrays import UNKNOWN, Floats, Ints
from nextplace.util.terminal import counted

NEIGHBOURS_KM = 45
"""Cells whose people live this close are of one conurbation. It spans a cell's diagonal."""
OVERSIZE, LARGEST_SHARE = 3, 0.75
"""Where memory allows, a city stays whole up to this many times the mean shard, and this share of the log."""
TRAVEL_SHARE, TRAVEL_OVERSIZE = 0.1, 1.25
"""Two cities go together if the trips between them are this share of the smaller's check-ins, and if the two
are no larger than a usual shard, or than this many times the mean one."""
PEOPLE_IN_REGION = 5
"""The manifest names no region with fewer, since that would say where somebody lives."""


class ShardPlan(NamedTuple):
    user: Hashes  # sorted
    shard: Ints  # numbered from the largest
    checkins: list[int]  # of each shard
    regions: list[tuple[float, float, int]]
    notices: list[str]

    def shards_of(self, users: Hashes) -> Ints:
        at = np.searchsorted(self.user, users).clip(max=len(self.user) - 1)
        return np.where(self.user[at] == users, self.shard[at], UNKNOWN)


class _Group(NamedTuple):
    """Users who go to one shard."""

    checkins: int
    users: Ints


def make_plan(homes: Homes, shards: int, most_checkins: int) -> ShardPlan:
    total, located, notices = int(homes.checkins.sum()), np.flatnonzero(homes.cell != UNKNOWN), []
    if len(homes.user) < shards:
        shards = len(homes.user)
        notices.append(f"There are only {counted(shards, 'user')}, so there are as many shards.")
    mean = total / shards
    limit = max(mean, min(OVERSIZE * mean, LARGEST_SHARE * total, most_checkins))
    conurbation, city = _settlements(homes, located) if len(located) else (located, located)
    groups = list(_whole_cities(homes, located, conurbation, city, mean, limit))
    groups = _linked(homes, groups, shards, min(limit, max(TRAVEL_OVERSIZE * mean, USUAL_SHARD)))

    # People with no position have no neighbours, and fill the shards evenly.
    unlocated = np.flatnonzero(homes.cell == UNKNOWN)
    groups += [_group(homes, some) for some in np.array_split(unlocated, 16 * shards) if len(some)]
    if not len(located) and shards > 1:
        notices.append("The log has no positions, so it is split by user. Each shard sees less of the crowd.")
    while len(groups) < shards:
        groups.sort(key=lambda group: (len(group.users) > 1, group.checkins))
        groups += _cut(homes, groups.pop(), 2)

    shard = _packed(groups, shards, len(homes.user))
    notices += _cuts_told(homes, [located[some] for some in _split_by(city)], shard)
    sizes = np.bincount(shard, homes.checkins, shards).astype(np.int64).tolist()
    return ShardPlan(homes.user, shard, sizes, _regions(homes, located, shard), notices)


def _whole_cities(
    homes: Homes, users: Ints, conurbation: Ints, city: Ints, mean: float, limit: float
) -> Iterator[_Group]:
    """Conurbations. One that is too large falls into its cities, and a city that is too large is cut."""
    for together in _split_by(conurbation):
        parts = (
            [together]
            if homes.checkins[users[together]].sum() <= limit
            else [together[some] for some in _split_by(city[together])]
        )
        for part in parts:
            group = _group(homes, users[part])
            yield from [group] if group.checkins <= limit else _cut(homes, group, ceil(group.checkins / mean))


def _linked(homes: Homes, groups: list[_Group], fewest: int, limit: float) -> list[_Group]:
    """Join the groups that visit each other most. A traveller is offered only what their shard knows."""
    from scipy.sparse import coo_array

    trips, joined = homes.trips, len(groups) > fewest
    while joined:
        label, joined = np.full(len(homes.user), UNKNOWN), False
        for number, group in enumerate(groups):
            label[group.users] = number
        cells, resident = np.unique(homes.cell, return_index=True)
        at = np.searchsorted(cells, trips.cell).clip(max=len(cells) - 1)
        ends = np.sort(
            [label[trips.user], np.where(cells[at] == trips.cell, label[resident[at]], UNKNOWN)], axis=0
        )
        between = (ends[0] != UNKNOWN) & (ends[0] != ends[1])
        links = coo_array((trips.checkins[between], tuple(ends[:, between])), shape=(len(groups),) * 2)
        links.sum_duplicates()
        sizes = np.array([group.checkins for group in groups])
        share = links.data / np.minimum(sizes[links.row], sizes[links.col])

        # A group moves or takes others in, but not both, until its links have been counted anew.
        left, hosts = dict(enumerate(groups)), set[int]()
        for link in np.argsort(-share, kind="stable")[: np.count_nonzero(share >= TRAVEL_SHARE)]:
            guest, host = sorted((int(links.row[link]), int(links.col[link])), key=sizes.__getitem__)
            free = guest in left and host in left and guest not in hosts and len(left) > fewest
            if free and left[guest].checkins + left[host].checkins <= limit:
                left[host], joined = _group(homes, np.append(left[host].users, left.pop(guest).users)), True
                hosts.add(host)
        groups = list(left.values())
    return groups


def _settlements(homes: Homes, users: Ints) -> tuple[Ints, Ints]:
    """Each user's conurbation, a chain of neighbouring cells, and city, the cells that climb to one peak."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    cell = np.unique(homes.cell[users], return_inverse=True)[1]
    people = np.bincount(cell)
    centres = points_km(*(np.bincount(cell, axis[users]) / people for axis in (homes.lat, homes.lon)))
    one, other = KDTree(centres).query_pairs(NEIGHBOURS_KM, output_type="ndarray").T
    links = coo_array((np.ones(len(one)), (one, other)), shape=(len(people),) * 2)

    by_weight = np.argsort(np.bincount(cell, homes.checkins[users]), kind="stable")
    weight = np.argsort(by_weight)
    heaviest = weight.copy()
    np.maximum.at(heaviest, np.append(one, other), weight[np.append(other, one)])
    peak = by_weight[heaviest]
    while (peak[peak] != peak).any():
        peak = peak[peak]
    return connected_components(links, directed=False)[1][cell], peak[cell]


def _split_by(label: Ints) -> list[Ints]:
    order = np.argsort(label, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(label[order])) + 1) if len(label) else []


def _group(homes: Homes, users: Ints) -> _Group:
    return _Group(int(homes.checkins[users].sum()), users)


def _cut(homes: Homes, group: _Group, pieces: int) -> list[_Group]:
    """Even pieces, by halving across the longest side."""
    if pieces == 1 or len(group.users) == 1:
        return [group]
    points = np.nan_to_num(points_km(homes.lat[group.users], homes.lon[group.users]))
    users = group.users[np.argsort(points[:, points.std(axis=0).argmax()], kind="stable")]
    first = np.searchsorted(
        np.cumsum(homes.checkins[users]), group.checkins * (pieces // 2) / pieces, "right"
    )
    halves = zip(
        np.split(users, [np.clip(first, 1, len(users) - 1)]), (pieces // 2, pieces - pieces // 2), strict=True
    )
    return [piece for half, count in halves for piece in _cut(homes, _group(homes, half), count)]


def _packed(groups: list[_Group], shards: int, users: int) -> Ints:
    """The largest group that is left goes to the emptiest shard."""
    loads, shard = [(0, number) for number in range(shards)], np.empty(users, np.int32)
    for group in sorted(groups, key=lambda group: -group.checkins):
        load, number = loads[0]
        shard[group.users] = number
        heapq.heapreplace(loads, (load + group.checkins, number))
    rank: Ints = np.argsort([number for _, number in sorted(loads, reverse=True)]).astype(np.int32)
    return rank[shard]


def _cuts_told(homes: Homes, cities: list[Ints], shard: Ints) -> Iterator[str]:
    for users in cities:
        if (count := len(np.unique(shard[users]))) > 1:
            yield (
                f"The city around {np.median(homes.lat[users]):.1f},{np.median(homes.lon[users]):.1f} has "
                f"{homes.checkins[users].sum():,} check-ins, and had to be cut across {count} shards. That "
                "costs accuracy there, so use fewer shards if memory allows."
            )


def _regions(homes: Homes, users: Ints, shard: Ints) -> list[tuple[float, float, int]]:
    keys, region = np.unique(homes.cell[users].astype(np.int64) << 32 | shard[users], return_inverse=True)
    people = np.bincount(region)
    named = people >= PEOPLE_IN_REGION

    def centre(axis: Floats) -> list[float]:
        degrees: list[float] = (np.bincount(region, axis[users]) / people)[named].round(2).tolist()
        return degrees

    return list(zip(centre(homes.lat), centre(homes.lon), (keys[named] & 0xFFFFFFFF).tolist(), strict=True))
