"""Rebuild the ranker's pretrained scorer, with all its heads.

Files from one service overlap, so each is cut where the earliest validation part of any of them begins. The
scorer therefore sees no validation or test period of any set, under any name. It never sees GeoLife.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from benchmarks.common.public_sets import GETNEXT, PRETRAINING_SETS, add_data_argument, load
from benchmarks.ranker.muon import Muon
from nextplace import Checkins
from nextplace.data.geography import haversine_km
from nextplace.evaluation.preparation import make_split
from nextplace.log import Log
from nextplace.models.ranker import provenance
from nextplace.models.ranker.cases import Cases, make_cases
from nextplace.models.ranker.sampling import BATCH, draw_batches
from nextplace.models.ranker.scorer import fresh_weights
from nextplace.models.ranker.training import train
from nextplace.models.ranker.weights import PRETRAINED, with_names
from nextplace.util.arrays import Arrays

CITIES = {"new-york": (40.73, -73.99), "houston": (29.76, -95.37)}
CITY_KM = 100
STEP_BATCHES, SCALING_BATCHES, LEARNING_RATE = 8, 100, 0.005
CASES_A_PERSON = 3 * BATCH
UNLOCATED = 0.3
"""The weight of a log with no positions, which teaches less."""
MOST_CASES_A_ROW = 16
"""So that a small log is not learned by heart."""
UNDATED = ("brightkite", "yjmob-sample")
"""Their dates are placeholders, so they teach nothing of whether or when."""
CREDIT = (
    "Trained on check-ins from Foursquare (Yang, Zhang, Zheng and Yu, IEEE TSMC 2015; Yang, Zhang and Qu, "
    "ACM TIST 2015; Yang, Qu, Yang and Cudre-Mauroux, WWW 2019), Gowalla and Brightkite (Cho, Myers and "
    "Leskovec, KDD 2011), LLMob's Tokyo set (Wang and others, NeurIPS 2024), YJMob100K (Yabe and others, "
    "Scientific Data 2024) and Flickr (Chen, Ong and Xie, CIKM 2016; Lim and others, IJCAI 2015)."
)

Batch = Callable[[], Cases]


def early_logs(folder: Path, left_out: Sequence[str]) -> dict[str, Checkins]:
    until: dict[str, int] = {}
    for name in (*PRETRAINING_SETS, GETNEXT):
        split = make_split(load(folder, name), "getnext" if name == GETNEXT else "chronological", {})
        service, held_out_from = name.split("-")[0], int(split.checkins.time[~split.train].min())
        until[service] = min(until.get(service, held_out_from), held_out_from)
    logs = {}
    for name in PRETRAINING_SETS:
        log = load(folder, name)
        kept = (log.time < until[name.split("-")[0]]) & (name not in left_out)
        for city in CITIES.keys() & left_out:
            kept &= ~(haversine_km(*CITIES[city], log.places.lat, log.places.lon) < CITY_KM)[log.place_code]
        if kept.sum() >= 1000:
            logs[name] = log.select(kept)
        print(f"{name}: {kept.sum():,} rows before {np.datetime64(until[name.split('-')[0]], 's')}")
    return logs


def variants(log: Checkins, count: int, random: np.random.Generator) -> Iterator[tuple[Checkins, int]]:
    """The log as it is, and as users may bring one, each with its share of `count` cases.

    That is with only ids and times, as its last weeks alone, or as one person's export.
    """
    few, hidden, rows = count // 20, np.ones(log.places.since.shape, bool), np.bincount(log.user_code)
    people = random.choice(np.flatnonzero(rows >= min(100, rows.max())), few // CASES_A_PERSON)
    yield log, count - 3 * few
    yield replace(log, places=log.places.without(hidden), friends=log.friends[:0]), few
    yield log.select(np.arange(len(log)) >= 0.8 * len(log)), few
    for user, times in zip(*np.unique(people, return_counts=True), strict=True):
        visited = np.bincount(log.place_code[log.user_code == user], minlength=len(log.places)) > 0
        yield log.restrict(np.arange(len(log.users)) == user, visited), times * CASES_A_PERSON


def mixed(logs: dict[str, Checkins], cases: int, random: np.random.Generator) -> list[Batch]:
    """Shuffled batches. A log's share of them grows with its check-ins that change place."""
    moves = np.array([(log.place_code != log.place_code[log.previous_rows()]).sum() for log in logs.values()])
    shares = moves**0.8 * [UNLOCATED if np.isnan(log.places.lat).all() else 1 for log in logs.values()]
    batches: list[Batch] = []
    for (name, whole), share in zip(logs.items(), shares / shares.sum(), strict=True):
        for variant, count in variants(whole, min(int(share * cases), MOST_CASES_A_ROW * len(whole)), random):
            log, rows = Log(variant), np.arange(len(variant))
            samples = draw_batches(log, rows, rows, count, random)
            batches += [partial(make_cases, log, sample, name not in UNDATED) for sample in samples]
    return [batches[at] for at in random.permutation(len(batches))]


def pretrained(batches: list[Batch], random: np.random.Generator) -> Arrays:
    start = fresh_weights([make().inputs for make in batches[:SCALING_BATCHES]], random)
    steps = [batches[at : at + STEP_BATCHES] for at in range(0, len(batches), STEP_BATCHES)]
    return train(start, steps, LEARNING_RATE, Muon())


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser)
    parser.add_argument("-o", "--output", type=Path, default=PRETRAINED)
    parser.add_argument("--leave-out", nargs="+", choices=[*CITIES, *PRETRAINING_SETS], default=[])
    parser.add_argument("--cases", type=int, default=8_000_000)


def run(options: argparse.Namespace) -> None:
    random, logs = np.random.default_rng(0), early_logs(options.data, options.leave_out)
    weights = pretrained(mixed(logs, options.cases, random), random)
    halves = {name: values.astype(np.float16) for name, values in weights.items()}
    options.output.write_bytes(save(with_names(halves), {"credit": CREDIT} | provenance.metadata(logs)))
