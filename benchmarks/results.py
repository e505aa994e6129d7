"""Fit every model with its defaults on two data sets, and rewrite the tables of docs/results.md.

Finished cells are kept in benchmarks/results.json, so a second run does only what is missing. `--redo` runs
the named models again. Each cell has a process of its own, with one thread, and is timed by its CPU time.
"""

import argparse
import json
import os
import re
import time
from pathlib import Path

import pandas as pd

import nextplace
from benchmarks.common.processes import in_fresh_process, peak_gb
from benchmarks.common.public_sets import GETNEXT, add_data_argument, load
from nextplace.evaluation.backtest import answer
from nextplace.evaluation.preparation import make_split
from nextplace.models import MODELS, create
from nextplace.models.metrics import means
from nextplace.util.tables import as_markdown

CELLS = Path(__file__).with_suffix(".json")
PAGE = Path(__file__).parents[1] / "docs" / "results.md"
PROTOCOLS = {GETNEXT: "getnext", "gowalla-houston": "chronological"}
IN_ANOTHER_TABLE = (GETNEXT, "ranker")
METRICS = {"acc@1": "Acc@1", "acc@5": "Acc@5", "acc@10": "Acc@10", "mrr": "MRR"}


def warm_up(name: str) -> None:
    """Load the model's libraries and compiled kernels, which is no part of a fit's time."""
    settings = {"epochs": 1} if "epochs" in type(create(name).settings).model_fields else {}
    nextplace.evaluate(nextplace.simulate(users=10, places=50, checkins=400), [name], settings=settings)


def measure(folder: Path, data_set: str, name: str) -> dict:
    warm_up(name)
    split, model = make_split(load(folder, data_set), PROTOCOLS[data_set], {}), create(name)
    training, _ = split.training(seed=0, device="cpu"), split.log
    started = time.process_time()
    model.fit(training)
    fitted = time.process_time()
    ranks = answer(model, split).rank
    answered = time.process_time()
    uses_time = "target time" in MODELS[name].uses
    return {
        "cases": len(ranks),
        "fingerprint": split.fingerprint,
        "time_unknown": means(ranks),
        "time_known": means(answer(model, split, time_known=True).rank) if uses_time else None,
        "fit_seconds": round(fitted - started, 2),
        "queries_per_second": round(len(ranks) / (answered - fitted)),
        "peak_gb": round(peak_gb(), 2),
    }


def table(cells: dict[str, dict]) -> str:
    if len({cell["fingerprint"] for cell in cells.values()}) > 1:
        raise SystemExit("The kept cells answer different cases. Run all models with --redo.")
    rows = {}
    for name, cell in sorted(cells.items(), key=lambda item: -item[1]["time_unknown"]["mrr"]):
        known = cell["time_known"]
        rows[name] = {
            **{title: f"{cell['time_unknown'][metric]:.3f}" for metric, title in METRICS.items()},
            "time known: Acc@1 / MRR": f"{known['acc@1']:.3f} / {known['mrr']:.3f}" if known else "",
            "fit, s": f"{cell['fit_seconds']:.0f}",
            "peak GB": f"{cell['peak_gb']:.1f}",
            "queries/s": f"{round(cell['queries_per_second'], -1):,}",
        }
    caption = f"{cell['cases']:,} cases, fingerprint {cell['fingerprint']}."
    return as_markdown(pd.DataFrame.from_dict(rows, orient="index").rename_axis("model"), caption)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser)
    parser.add_argument("--model", type=lambda names: names.split(","), default=list(MODELS))
    parser.add_argument("--redo", action="store_true")


def run(options: argparse.Namespace) -> None:
    os.environ.update(OMP_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

    kept = json.loads(CELLS.read_text()) if CELLS.exists() else {}
    for data_set in PROTOCOLS:
        cells = kept.setdefault(data_set, {})
        wanted = [name for name in options.model if (data_set, name) != IN_ANOTHER_TABLE]
        for name in (name for name in wanted if options.redo or name not in cells):
            cells[name] = in_fresh_process(measure, options.data, data_set, name)
            CELLS.write_text(json.dumps(kept, indent=1) + "\n")
            print(f"{data_set} {name}: MRR {cells[name]['time_unknown']['mrr']:.3f}", flush=True)
        between = re.compile(rf"(?<=<!-- {data_set} -->\n).*?(?=<!-- end -->)", re.DOTALL)
        before, after = between.split(PAGE.read_text(), maxsplit=1)
        PAGE.write_text(before + table(cells) + after)
