"""ARNN's neighbours: the places met most often on random walks over places, users and categories."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.spatial import KDTree

from nextplace.data.geography import points_km
from nextplace.models.neural import Trainset, Vocabulary
from nextplace.util.arrays import Ints

NEARBY_KM, NEARBY_PLACES = 2.0, 50
WALKS, MOVES = 10, 5

MetaPath = Sequence[csr_array]
"""The hops that make one move from a place to a place. Node 0 has no link, so a stuck walk stays there."""


def meta_paths(trainset: Trainset, vocabulary: Vocabulary) -> dict[str, MetaPath]:
    """Only places with a training visit have links."""
    places, visited = vocabulary.rows("place"), np.unique(trainset.place)

    def links(source: Ints, target: Ints, targets: int) -> csr_array:
        return coo_array((np.ones(len(source), bool), (source, target)), shape=(places, targets)).tocsr()

    by_user = links(trainset.place, trainset.user, vocabulary.rows("user"))
    categorised = visited[vocabulary.category[visited] > 0]
    by_category = links(categorised, vocabulary.category[categorised], vocabulary.rows("category"))
    return {
        "nearby": [links(*_nearby(visited, vocabulary), places)],
        "category": [by_category, by_category.T.tocsr()],
        "user": [by_user, by_user.T.tocsr()],
    }


def frequent_neighbours(
    paths: Iterable[MetaPath], places: int, random: np.random.Generator
) -> tuple[Ints, Ints]:
    """Pairs of a start and another place met from it: the most often met first, ties by number."""
    start = np.repeat(np.arange(1, places + 1), WALKS)
    met = []
    for path in paths:
        at = start
        for _ in range(MOVES):
            for hop in path:
                at = _step(hop, at, random)
            met.append((start * (places + 1) + at)[(at > 0) & (at != start)])
    pairs, counts = np.unique(np.concatenate(met), return_counts=True)
    return np.divmod(pairs[np.argsort(-counts, kind="stable")], places + 1)


def _step(hop: csr_array, at: Ints, random: np.random.Generator) -> Ints:
    first, degree = hop.indptr[at], np.diff(hop.indptr)[at]
    chosen = first + (random.random(len(at)) * degree).astype(np.int64)
    return np.where(degree > 0, np.append(hop.indices, 0)[chosen], 0)


def _nearby(places: Ints, vocabulary: Vocabulary) -> tuple[Ints, Ints]:
    places = places[~np.isnan(vocabulary.lat[places])]
    points = points_km(vocabulary.lat[places], vocabulary.lon[places])
    km, found = KDTree(points).query(points, NEARBY_PLACES + 1, distance_upper_bound=NEARBY_KM)
    source, column = np.nonzero(np.isfinite(km) & (found != np.arange(len(places))[:, None]))
    return places[source], places[found[source, column]]
