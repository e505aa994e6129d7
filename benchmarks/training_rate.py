"""How many targets a second DeepMove and RNN-Short train on at LibCity's sizes.

python benchmarks/training_rate.py DATA [--seconds S]

Width 500, an output layer of its own and a softmax over all places, on foursquare-nyc. Batching is counted.
"""

import argparse
from pathlib import Path

import torch

from nextplace.evaluation.preparation import make_split
from nextplace.models import create
from nextplace.models.neural import AS_PUBLISHED

SIZES = {**AS_PUBLISHED, "place_width": 500, "time_width": 10, "width": 500, "learning_rate": 5e-4}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds foursquare-nyc.csv.gz")
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()

    training = make_split(options.data / "foursquare-nyc.csv.gz", "chronological", {}).training(device="cpu")
    for name in ("deepmove", "rnn-short"):
        model = create(name, {**SIZES, "max_seconds": options.seconds, "validation_cases": 100})
        model.fit(training)
        rate = model.record.targets / model.record.step_seconds
        print(f"{name:10}{rate:8,.0f} targets a second, {torch.get_num_threads()} thread(s)", flush=True)


if __name__ == "__main__":
    main()
