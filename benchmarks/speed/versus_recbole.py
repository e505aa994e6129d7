"""Fit the ranker and RecBole's SASRec on the GETNext split, in one run, and compare time and accuracy.

RecBole is installed from PyPI into WORK/venv, with this environment's release of PyTorch.
Both sides run on one thread and are timed in CPU seconds, without start-up and reading.
SASRec's time runs to its best validation MRR.
"""

import argparse
import json
import os
import subprocess
import time
import venv
from importlib.metadata import version
from pathlib import Path

import numpy as np

import nextplace
from benchmarks.common.public_sets import GETNEXT, add_data_argument, load
from nextplace.evaluation.backtest import answer
from nextplace.evaluation.preparation import make_split
from nextplace.evaluation.split import Split
from nextplace.models import create
from nextplace.models.metrics import means

HISTORY = 50
# RecBole's own list pins an old Ray, which SASRec does not need.
NEEDS = (
    "numpy<2 pandas<3 scipy scikit-learn pyyaml tqdm colorlog colorama tensorboard thop "
    "tabulate texttable psutil setuptools<80"
)


def install(work: Path) -> Path:
    python = work / "venv" / "bin" / "python"
    if not python.exists():
        venv.create(work / "venv", with_pip=True)
    for packages in (
        [f"torch=={version('torch').partition('+')[0]}", *NEEDS.split()],
        ["--no-deps", "recbole==1.2.1"],
    ):
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python


def write_cases(split: Split, folder: Path) -> None:
    """Each target with the user's last check-ins before it, in RecBole's atomic format."""
    folder.mkdir(parents=True, exist_ok=True)
    train, valid = (np.flatnonzero(part & split.targets) for part in (split.train, split.validation))
    for part, rows in (("train", train), ("valid", valid), ("test", split.cases)):
        queries = split.log.ask_before(rows, False)
        lines = ["session_id:token\titem_id_list:token_seq\titem_id:token"]
        for row, start, stop in zip(rows, queries.start, queries.stop, strict=True):
            history = " ".join(map(str, queries.history.place[max(start, stop - HISTORY) : stop]))
            lines.append(f"{row}\t{history}\t{split.log.place[row]}")
        (folder / f"getnext.{part}.inter").write_text("\n".join(lines) + "\n")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser)
    parser.add_argument("work", type=Path, help="a scratch folder")
    parser.add_argument(
        "--reuse-sasrec", action="store_true", help="take SASRec's figures from a finished run in WORK"
    )


def run(options: argparse.Namespace) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    work = options.work.resolve()
    if options.reuse_sasrec and not (work / "sasrec.json").exists():
        raise SystemExit(f"No run has finished in {work}. Leave out --reuse-sasrec.")
    split = make_split(load(options.data, GETNEXT), "getnext", {})
    if not options.reuse_sasrec:
        write_cases(split, work / "getnext")
        script = Path(__file__).resolve().with_name("recbole_sasrec.py")
        subprocess.run([install(work), script], cwd=work, check=True)
    theirs = json.loads((work / "sasrec.json").read_text())

    nextplace.fit(nextplace.simulate(checkins=2000))  # loads the libraries and compiled kernels
    ranker, training, started = create("ranker"), split.training(device="cpu"), time.process_time()
    ranker.fit(training)
    ours = {"seconds": time.process_time() - started, **means(answer(ranker, split).rank)}
    print(
        json.dumps(
            {"sasrec": theirs, "ranker": ours, "times faster": theirs["seconds"] / ours["seconds"]}, indent=2
        )
    )
