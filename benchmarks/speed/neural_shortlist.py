"""What the shortlist costs in MRR, and saves in CPU time.

Each model is fitted once with its defaults. The same weights then answer the validation cases of
`chronological`, with the target's time, among all places and from the shortlist.
"""

import argparse
from time import process_time

from benchmarks.common.public_sets import add_data_argument, load
from nextplace.evaluation.backtest import answer
from nextplace.evaluation.preparation import make_split
from nextplace.models import create
from nextplace.models.metrics import means

LINE = "MRR {:.4f} at {:,.0f} queries a second among all places, {:.4f} at {:,.0f} shortlisted ({:+.1%})"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser)
    parser.add_argument("--sets", nargs="+", default=["gowalla-houston"])
    parser.add_argument("--models", nargs="+", default=["eagru", "strnn", "geosan", "drcf", "cara"])


def run(options: argparse.Namespace) -> None:
    for data_set in options.sets:
        split = make_split(
            load(options.data, data_set), "chronological", {}, validation=True, time_known=True
        )
        for name in options.models:
            fitted, figures = create(name), []
            fitted.fit(split.training(device="cpu"))
            for settings in ({"shortlist": 0}, {}):
                model = create(name, settings)
                model.restore(fitted.arrays())
                started = process_time()
                mrr = means(answer(model, split).rank)["mrr"]
                figures += [mrr, len(split.cases) / (process_time() - started)]
            print(f"{data_set} {name}:", LINE.format(*figures, figures[2] / figures[0] - 1), flush=True)
