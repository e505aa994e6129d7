"""The ranker's MRR in shards, against the same on the whole log.

Both are fitted with their defaults on the first 80% of the rows, and `score` asks about all the rest.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import nextplace
from benchmarks.common.public_sets import add_data_argument, load
from nextplace.models.metrics import means
from nextplace.util.tables import as_markdown

FITTED_SHARE = 0.8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser)
    parser.add_argument("--sets", nargs="+", default=["gowalla-social", "foursquare-us"])
    parser.add_argument("--shards", type=int, default=4)


def run(options: argparse.Namespace) -> None:
    table = {}
    for name in options.sets:
        log = load(options.data, name)
        rows = log.to_frame()
        early = rows.time < rows.time.quantile(FITTED_SHARE)
        with tempfile.TemporaryDirectory() as scratch:
            (files := Path(scratch, "log")).mkdir()
            rows[early].to_parquet(files / "visits.parquet")
            if len(log.friends):
                friends = pd.DataFrame(log.user_ids(log.friends), columns=["user", "friend"])
                friends.to_parquet(files / "friends.parquet")
            split = nextplace.fit_shards(files, Path(scratch, "model"), options.shards)
            sizes = [len(nextplace.load(file).log) for file in sorted(Path(scratch, "model").glob("*.model"))]
            whole, sharded = (ranks(each, rows[~early]) for each in (nextplace.fit(files), split))
        one, other = means(whole)["mrr"], means(sharded)["mrr"]
        table[name] = {
            "cases": f"{len(whole):,}" + f" and {len(sharded):,}" * (len(whole) != len(sharded)),
            "shares of the shards": ", ".join(f"{size / sum(sizes):.0%}" for size in sizes),
            "whole": f"{one:.4f}",
            "in shards": f"{other:.4f}",
            "ratio": f"{other / one:.3f}",
        }
    print(as_markdown(pd.DataFrame(table).T.rename_axis("set"), "MRR."))


def ranks(predictor: "nextplace.Predictor", rows: pd.DataFrame) -> np.ndarray:
    return np.concatenate([by_model["ranker"] for by_model in predictor.score(rows).ranks.values()])
