"""How many targets a second DeepMove and RNN-Short train on at LibCity's sizes.

Width 500, an output layer of its own and a softmax over all places, on foursquare-nyc. Batching is counted.
"""

import argparse

import torch

from benchmarks.common.public_sets import NEW_YORK, add_data_argument, load
from nextplace.evaluation.preparation import make_split
from nextplace.models import create
from nextplace.models.neural import AS_PUBLISHED

SIZES = {**AS_PUBLISHED, "place_width": 500, "time_width": 10, "width": 500, "learning_rate": 5e-4}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser)
    parser.add_argument("--seconds", type=float, default=20)


def run(options: argparse.Namespace) -> None:
    training = make_split(load(options.data, NEW_YORK), "chronological", {}).training(device="cpu")
    for name in ("deepmove", "rnn-short"):
        model = create(name, {**SIZES, "max_seconds": options.seconds, "validation_cases": 100})
        model.fit(training)
        rate = model.record.targets / model.record.step_seconds
        print(f"{name:10}{rate:8,.0f} targets a second, {torch.get_num_threads()} thread(s)", flush=True)
