"""The ranker on the GeoLife benchmark of MHSA and LLM-Mob: Acc@1, without / with the target's time.

Place 1 stands for every place unseen in training. The published figures count hits on it.
"""

import argparse

import pandas as pd

import nextplace
from benchmarks.common.public_sets import add_data_argument, load
from nextplace.evaluation.summary import WITHOUT_SHARED
from nextplace.util.tables import as_markdown

GEOLIFE = "geolife-llmmob"
FITS = {"ranker": {}, "ranker, epochs=0": {"epochs": 0}}
COLUMNS = {"acc@1": "Acc@1", WITHOUT_SHARED: "with hits on the shared id as misses"}
# From the notebook in LLM-Mob's repository, where 7.3 points of the 0.451 are hits on the shared id.
PUBLISHED = {"LLM-Mob, published": ["0.330 / 0.451", "- / 0.378"]}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser)


def run(options: argparse.Namespace) -> None:
    log, rows = load(options.data, GEOLIFE), dict(PUBLISHED)
    for title, settings in FITS.items():
        summaries = [
            nextplace.evaluate(log, protocol="geolife", settings=settings, time_known=known).to_dict()
            for known in (False, True)
        ]
        for name, model in {"markov": "markov", title: "ranker"}.items():
            rows[name] = [
                " / ".join(f"{each['results'][model][key]:.3f}" for each in summaries) for key in COLUMNS
            ]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=list(COLUMNS.values())).rename_axis("model")
    print(as_markdown(table, " ".join([f"{summaries[0]['cases']:,} cases.", *summaries[0]["notes"]])))
