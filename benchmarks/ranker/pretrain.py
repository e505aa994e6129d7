"""Rebuild the ranker's pretrained scorer.

Files from one service overlap, so each is cut where the earliest validation part of any of them begins. The
scorer therefore sees no validation or test period of any set, under any name.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save

from benchmarks.common.public_sets import GETNEXT, SETS, add_data_argument, load
from benchmarks.ranker.muon import Muon
from nextplace import Checkins
from nextplace.data.geography import haversine_km
from nextplace.evaluation.preparation import make_split
from nextplace.log import Log
from nextplace.models.ranker import provenance
from nextplace.models.ranker.cases import Cases, batches
from nextplace.models.ranker.sampling import draw_cases
from nextplace.models.ranker.scorer import Inputs, fresh_weights
from nextplace.models.ranker.training import adam, train
from nextplace.models.ranker.weights import PRETRAINED, with_names

CITIES = {"new-york": (40.73, -73.99), "houston": (29.76, -95.37)}
CITY_KM = 100
STEP, PIECE, PIECES_A_PERSON = 256, 16, 8
"""Cases in a step, and how many of them come from one log at a time."""
SCALING_STEPS = 8
"""The steps whose evidence gives the scales."""
UNLOCATED = 0.3
"""The weight of a log with no positions, which teaches less."""
SOURCES = (*SETS, "foursquare-us", "foursquare-tokyo-sample", "foursquare-kualalumpur", "foursquare-jakarta")
CREDIT = (
    "Trained on check-ins from Foursquare (Yang, Zhang, Zheng and Yu, IEEE TSMC 2015; Yang, Zhang and Qu, "
    "ACM TIST 2015; Yang, Qu, Yang and Cudre-Mauroux, WWW 2019) "
    "and from Gowalla and Brightkite (Cho, Myers and Leskovec, KDD 2011)."
)


def early_logs(folder: Path, left_out: Sequence[str]) -> dict[str, Checkins]:
    until: dict[str, int] = {}
    for name in (*SOURCES, GETNEXT):
        split = make_split(load(folder, name), "getnext" if name == GETNEXT else "chronological", {})
        service, held_out_from = name.split("-")[0], int(split.checkins.time[~split.train].min())
        until[service] = min(until.get(service, held_out_from), held_out_from)
    logs = {}
    for name in SOURCES:
        log = load(folder, name)
        kept = log.time < until[name.split("-")[0]]
        for city in left_out:
            kept &= ~(haversine_km(*CITIES[city], log.places.lat, log.places.lon) < CITY_KM)[log.place_code]
        if kept.sum() >= 1000:
            logs[name] = log.select(kept)
        print(f"{name}: {kept.sum():,} rows before {np.datetime64(until[name.split('-')[0]], 's')}")
    return logs


def pieces_of(log: Checkins, count: int, random: np.random.Generator) -> Iterator[Cases]:
    indexed = Log(log)
    yield from batches(indexed, draw_cases(indexed, np.arange(len(log)), count * PIECE, random), PIECE)


def streams(log: Checkins, count: int, random: np.random.Generator) -> list[Iterator[Cases]]:
    """A stream for each of `count` pieces: of the log as it is, or as users may bring one.

    That is with only ids and times, or as one person's export.
    """
    few, hidden = count // 16, np.ones(log.places.since.shape, bool)
    bare = replace(log, places=log.places.without(hidden), friends=log.friends[:0])
    rows = np.bincount(log.user_code)
    people = random.choice(np.flatnonzero(rows >= min(100, rows.max())), few // PIECES_A_PERSON + 1)
    alone = chain.from_iterable(pieces_of(person(log, user), PIECES_A_PERSON, random) for user in people)
    whole = pieces_of(log, count - 2 * few, random)
    return [whole] * (count - 2 * few) + [pieces_of(bare, few, random), alone] * few


def person(log: Checkins, user: int) -> Checkins:
    visited = np.bincount(log.place_code[log.user_code == user], minlength=len(log.places)) > 0
    return log.restrict(np.arange(len(log.users)) == user, visited)


def mixed(logs: Sequence[Checkins], steps: int, random: np.random.Generator) -> Iterator[Cases]:
    """Each step's cases. A log's share of them grows with its check-ins that change place."""
    moves = np.array([(log.place_code != log.place_code[log.previous_rows()]).sum() for log in logs]) ** 0.8
    moves *= [UNLOCATED if np.isnan(log.places.lat).all() else 1 for log in logs]
    counts = random.multinomial(steps * STEP // PIECE, moves / moves.sum())
    turns = [each for log, count in zip(logs, counts, strict=True) for each in streams(log, count, random)]
    for step in random.permutation(len(turns)).reshape(steps, -1):
        inputs, answers = zip(*(next(turns[at]) for at in step), strict=True)
        yield Cases(Inputs(*map(np.concatenate, zip(*inputs, strict=True))), np.concatenate(answers))


def optimisers(weights: list[torch.Tensor]) -> list[torch.optim.Optimizer]:
    matrices = [weight for weight in weights if weight.ndim == 2 and weight.shape[1] > 1]
    rest = [weight for weight in weights if not any(weight is matrix for matrix in matrices)]
    return [Muon(matrices), *adam(rest)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser)
    parser.add_argument("-o", "--output", type=Path, default=PRETRAINED)
    parser.add_argument("--leave-out", nargs="+", choices=CITIES, default=[])
    parser.add_argument("--cases", type=int, default=2_400_000)
    parser.add_argument("--device", default="cpu")


def run(options: argparse.Namespace) -> None:
    random, steps = np.random.default_rng(0), options.cases // STEP
    logs = early_logs(options.data, options.leave_out)
    stream = mixed(list(logs.values()), SCALING_STEPS + steps, random)
    sample = zip(*(cases.inputs for cases in islice(stream, SCALING_STEPS)), strict=True)
    start = fresh_weights(Inputs(*map(np.concatenate, sample)), random)
    weights = train(start, stream, steps, 0.004, options.device, optimisers)
    halves = {name: values.astype(np.float16) for name, values in weights.items()}
    options.output.write_bytes(save(with_names(halves), {"credit": CREDIT} | provenance.metadata(logs)))
