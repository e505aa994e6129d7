"""The ranker asked at any moment: beside the best counting model, and by how long the user has been silent.

The second table also asks about lapsed users, however long ago they last checked in.
"""

import argparse

import pandas as pd

from benchmarks.common.public_sets import ANYTIME_SETS, load
from benchmarks.ranker import accuracy
from nextplace.evaluation.backtest import answer
from nextplace.evaluation.preparation import make_split
from nextplace.evaluation.split import SILENCES
from nextplace.models import COUNTING
from nextplace.models.metrics import calibration_error, means
from nextplace.util.tables import as_markdown

EVERYONE = {"active_days": 1e5}
LEAST_IN_BAND = 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    accuracy.add_arguments(parser)
    parser.set_defaults(sets=ANYTIME_SETS)


def run(options: argparse.Namespace) -> None:
    figures, bands = {}, {}
    for name in options.sets:
        split, everyone = (
            make_split(load(options.data, name), "anytime", rules, validation=options.validation)
            for rules in ({}, EVERYONE)
        )
        ranker = accuracy.fitted("ranker", split, dict(options.settings))
        outcome = answer(ranker, split)
        counted = (means(answer(accuracy.fitted(model, split), split).rank)["mrr"] for model in COUNTING)
        figures[name] = {
            "cases": len(split.cases),
            **accuracy.headline(outcome.rank),
            "counting": max(counted),
        }
        figures[name]["calibration error"] = calibration_error(outcome.probability, outcome.rank == 1)

        outcome = answer(ranker, everyone)
        masks = {band: everyone.silences == at for at, band in enumerate(SILENCES)}
        bands[name] = {
            band: f"{outcome.probability[cases].mean():.3f} / {(outcome.rank[cases] == 1).mean():.3f}"
            if cases.sum() >= LEAST_IN_BAND
            else ""
            for band, cases in masks.items()
        }

    table = pd.DataFrame(figures).T.rename_axis("set")
    table.loc["mean"] = table.mean()
    table["ratio"] = table["MRR"] / table["counting"]
    cells = table.map("{:.3f}".format).assign(cases=[*table["cases"][:-1].map("{:,.0f}".format), ""])
    print(as_markdown(cells, "The ratio is of MRR to the best counting model's."))
    print(
        as_markdown(pd.DataFrame(bands).T.rename_axis("set"), "The top guess's mean probability / hit rate.")
    )
