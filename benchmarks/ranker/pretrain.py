"""Rebuild the ranker's pretrained scorer.

Files from one service overlap, so each is cut where the earliest validation part of any of them begins. The
scorer therefore sees no validation or test period of any set, under any name.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save

from benchmarks.common.public_sets import GETNEXT, SETS, add_data_argument, load
from nextplace import Checkins
from nextplace.data.geography import haversine_km
from nextplace.evaluation.preparation import make_split
from nextplace.log import Log
from nextplace.models.ranker import provenance
from nextplace.models.ranker.cases import Cases, batches, draw_cases
from nextplace.models.ranker.scorer import Inputs, fresh_weights
from nextplace.models.ranker.training import adam, train
from nextplace.models.ranker.weights import PRETRAINED, with_names

CITIES = {"new-york": (40.73, -73.99), "houston": (29.76, -95.37)}
CITY_KM = 100
STEP = 256
CREDIT = (
    "Trained on check-ins from Foursquare (Yang, Zhang, Zheng and Yu, IEEE TSMC 2015) "
    "and from Gowalla and Brightkite (Cho, Myers and Leskovec, KDD 2011)."
)


def early_logs(folder: Path, left_out: Sequence[str]) -> dict[str, Checkins]:
    until: dict[str, int] = {}
    for name in (*SETS, GETNEXT):
        split = make_split(load(folder, name), "getnext" if name == GETNEXT else "chronological", {})
        service, held_out_from = name.split("-")[0], int(split.checkins.time[~split.train].min())
        until[service] = min(until.get(service, held_out_from), held_out_from)
    logs = {}
    for name in SETS:
        log = load(folder, name)
        kept = log.time < until[name.split("-")[0]]
        for city in left_out:
            kept &= ~(haversine_km(*CITIES[city], log.places.lat, log.places.lon) < CITY_KM)[log.place_code]
        if kept.sum() >= 1000:
            logs[name] = log.select(kept)
        print(f"{name}: {kept.sum():,} rows before {np.datetime64(until[name.split('-')[0]], 's')}")
    return logs


def cases_of(log: Checkins, size: int, steps: int, random: np.random.Generator) -> Iterator[Cases]:
    yield from batches(Log(log), *draw_cases(np.arange(len(log)), size * steps, random), size)


def streams(log: Checkins, size: int, steps: int, random: np.random.Generator) -> list[Iterator[Cases]]:
    """The log as it is, and as users may bring one: with only ids and times, or as one person's export."""
    few = max(1, size // 12)
    bare = replace(
        log, places=log.places.without(np.ones(log.places.since.shape, bool)), friends=log.friends[:0]
    )
    active = np.flatnonzero(np.bincount(log.user_code) >= 100)
    alone = (person(log, user) for user in random.choice(active, steps // 50 + 1))
    return [
        cases_of(log, size - 2 * few, steps, random),
        cases_of(bare, few, steps, random),
        chain.from_iterable(cases_of(one, few, 50, random) for one in alone),
    ]


def person(log: Checkins, user: int) -> Checkins:
    visited = np.bincount(log.place_code[log.user_code == user], minlength=len(log.places)) > 0
    return log.restrict(np.arange(len(log.users)) == user, visited)


def mixed(logs: Sequence[Checkins], steps: int, random: np.random.Generator) -> Iterator[Cases]:
    """Every step takes cases from every log, in proportion to its check-ins that change place."""
    moves = np.array([(log.place_code != log.place_code[log.previous_rows()]).sum() for log in logs]) ** 0.8
    sizes = np.round(STEP * moves / moves.sum()).astype(int)
    sources = [
        stream for log, size in zip(logs, sizes, strict=True) for stream in streams(log, size, steps, random)
    ]
    for _ in range(steps):
        inputs, answers = zip(*map(next, sources), strict=True)
        yield Cases(Inputs(*map(np.concatenate, zip(*inputs, strict=True))), np.concatenate(answers))


def muon(weights: list[torch.Tensor]) -> list[torch.optim.Optimizer]:
    """Muon gets as far in one pass as Adam in three. It needs PyTorch 2.9, and is slow without bfloat16."""
    matrices = [weight for weight in weights if weight.ndim == 2 and weight.shape[1] > 1]
    rest = [weight for weight in weights if not any(weight is matrix for matrix in matrices)]
    return [torch.optim.Muon(matrices, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"), *adam(rest)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser)
    parser.add_argument("-o", "--output", type=Path, default=PRETRAINED)
    parser.add_argument("--leave-out", nargs="+", choices=CITIES, default=[])
    parser.add_argument("--cases", type=int, default=1_200_000)


def run(options: argparse.Namespace) -> None:
    random, steps = np.random.default_rng(0), options.cases // STEP
    logs = early_logs(options.data, options.leave_out)
    stream = mixed(list(logs.values()), steps + 1, random)
    weights = train(fresh_weights(next(stream).inputs, random), stream, steps, 0.004, "cpu", muon)
    halves = {name: values.astype(np.float16) for name, values in weights.items()}
    options.output.write_bytes(save(with_names(halves), {"credit": CREDIT} | provenance.metadata(logs)))
