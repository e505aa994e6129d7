"""`chronological` MRR on every kind of log, beside another version's default fit.

Both versions run `nextplace evaluate`. The other's figures are kept in WORK, and used again.
`--set pretrained=FILE`, from `pretrain --leave-out`, shows how a scorer does on logs that it never saw.
"""

import argparse
import json
import os
import subprocess
from pathlib import Path

import pandas as pd

from benchmarks.common.processes import NEXTPLACE
from benchmarks.common.public_sets import PRETRAINING_SETS
from benchmarks.common.trees import environment_for
from benchmarks.ranker import accuracy
from nextplace.util.tables import as_markdown


def evaluated(data: Path, name: str, environment: dict[str, str], *options: str) -> str:
    friends = data / f"{name}-friends.csv.gz"
    source = [data / f"{name}.csv.gz", *(["--friends", friends] if friends.exists() else [])]
    command = [*NEXTPLACE, "evaluate", *source, "--protocol", "chronological", "--json", *options]
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def add_arguments(parser: argparse.ArgumentParser) -> None:
    accuracy.add_arguments(parser)
    parser.add_argument("tree", type=Path, help="the source tree of the other version")
    parser.add_argument("work", type=Path, help="a folder for its figures")
    parser.set_defaults(sets=[*PRETRAINING_SETS, "geolife-stays"])


def run(options: argparse.Namespace) -> None:
    options.work.mkdir(parents=True, exist_ok=True)
    theirs, rows = environment_for(options.tree, options.work / "libraries"), {}
    # `pretrain` stops before every test period here, which a backtest cannot always tell from a file alone.
    settings = [
        f"--set={key}={value}" for key, value in ({"pretrained": "true"} | dict(options.settings)).items()
    ]
    for name in options.sets:
        if not (kept := options.work / f"{name}.json").exists():
            kept.write_text(evaluated(options.data, name, theirs))
        found = {
            "the other's fit": kept.read_text(),
            "fit": evaluated(options.data, name, dict(os.environ), *settings),
            "epochs=0": evaluated(options.data, name, dict(os.environ), *settings, "--set=epochs=0"),
        }
        rows[name] = {title: json.loads(text)["results"]["ranker"]["mrr"] for title, text in found.items()}
    table = pd.DataFrame(rows).T.rename_axis("set")
    table.loc["mean"] = table.mean()
    for title in ("fit", "epochs=0"):
        table[f"{title}, ratio"] = table[title] / table["the other's fit"]
    print(as_markdown(table.map("{:.4f}".format), "The ratios are to the other version's fit."))
