"""Node2Vec (Grover and Leskovec, KDD 2016): second-order random walks, then skip-gram."""

import numpy as np
from scipy.sparse import coo_array

from nextplace.util.arrays import Floats, Ints
from nextplace.util.compiled import kernel

WINDOW = 4
NEGATIVES = 3
FIRST_RATE = 0.05


def node2vec(
    edges: Ints, nodes: int, width: int, walks: int, length: int, p: float, q: float, seed: int
) -> Floats:
    """[nodes, width] vectors of an undirected graph in which an edge weighs as often as `edges` lists it.

    They are centred and of unit length. A node without an edge to another gets zeros.
    """
    random = np.random.default_rng(seed)
    paths = random_walks(edges, nodes, walks, length, p, q, random)
    vectors = ((random.random((nodes, width)) - 0.5) / width).astype(np.float32)
    met = np.bincount(paths.ravel(), minlength=nodes)
    if len(paths):
        noise = np.repeat(np.arange(nodes), np.ceil(met**0.75).astype(np.int64))
        _skip_gram(paths, vectors, noise, random)
        vectors -= vectors[met > 0].mean(axis=0)
    vectors *= (met > 0)[:, None] / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
    return vectors


def random_walks(
    edges: Ints, nodes: int, walks: int, length: int, p: float, q: float, random: np.random.Generator
) -> Ints:
    """`walks` from each linked node. A step back has its weight divided by p, and a step outwards by q."""
    edges = edges[edges[:, 0] != edges[:, 1]]
    ends = np.concatenate([edges, edges[:, ::-1]])
    graph = coo_array((np.ones(len(ends)), tuple(ends.T)), shape=(nodes, nodes)).tocsr()
    first, neighbour = graph.indptr, graph.indices.astype(np.int64)
    keys = np.repeat(np.arange(nodes), np.diff(first)) * nodes + neighbour
    below = np.append(0, np.cumsum(graph.data))

    paths = np.empty((walks * np.count_nonzero(np.diff(first)), length), np.int32)
    paths[:, 0] = random.permutation(np.tile(np.flatnonzero(np.diff(first)), walks))
    for step in range(1, length):
        waiting = np.arange(len(paths))
        while len(waiting):  # Propose by weight, and accept in proportion to the bias.
            here, previous = paths[waiting, step - 1], paths[waiting, max(step - 2, 0)].astype(np.int64)
            mass = random.integers(below[first[here]], below[first[here + 1]])
            paths[waiting, step] = there = neighbour[np.searchsorted(below, mass, side="right") - 1]
            if step == 1 or p == q == 1:
                break
            key = previous * nodes + there
            adjacent = keys[np.searchsorted(keys, key).clip(max=len(keys) - 1)] == key
            bias = np.where(there == previous, 1 / p, np.where(adjacent, 1, 1 / q))
            waiting = waiting[random.random(len(waiting)) * max(1, 1 / p, 1 / q) >= bias]
    return paths


@kernel
def _skip_gram(paths: Ints, vectors: Floats, noise: Ints, random: np.random.Generator) -> None:
    contexts, change = np.zeros_like(vectors), np.zeros_like(vectors[0])
    count, length = paths.shape
    for walk in range(count):
        rate = FIRST_RATE * (1 - walk / count)
        for at in range(length):
            vector, reach = vectors[paths[walk, at]], 1 + int(random.random() * WINDOW)
            for near in range(max(at - reach, 0), min(at + reach + 1, length)):
                if near == at:
                    continue
                change[:] = 0
                for draw in range(1 + NEGATIVES):
                    other = noise[int(random.random() * len(noise))] if draw else paths[walk, near]
                    context = contexts[other]
                    error = np.float32(rate * ((draw == 0) - 1 / (1 + np.exp(-np.dot(vector, context)))))
                    for i in range(len(vector)):
                        change[i] += error * context[i]
                        context[i] += error * vector[i]
                for i in range(len(vector)):
                    vector[i] += change[i]
