"""What each group of the ranker's evidence is worth, and which sources find the true place.

For each group, a scorer is trained from random weights on all sets without it. Candidates stay the same.
Only training and validation parts are used. It keeps its evidence in memory: about 50 KB a case.
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.common.public_sets import SETS, add_data_argument, load
from nextplace.evaluation.preparation import make_split
from nextplace.models.metrics import MISS, means
from nextplace.models.ranker.cases import BATCH, Cases, batches
from nextplace.models.ranker.columns import GROUPS, QUERY_FACTS, C, Stage
from nextplace.models.ranker.evidence import CANDIDATES
from nextplace.models.ranker.sampling import draw_cases
from nextplace.models.ranker.scorer import FLOOR, forward, fresh_weights
from nextplace.models.ranker.training import train
from nextplace.util.tables import as_markdown

SOURCES = {
    "own": [C.VISITS],
    "crowd's paths": [column for column in GROUPS["crowd"] if column.stage is Stage.TALLIED],
    "friends": [C.FRIENDS],
    "companions and similar": [C.COMPANIONS, C.SIMILAR],
    "latest in region": [C.REGION_SHARE],
}


def mrr(weights: dict, cases: list[Cases]) -> float:
    ranks = []
    for inputs, truth in cases:
        scores = np.hstack(forward(weights, inputs))
        above = scores[:, :CANDIDATES] >= np.take_along_axis(scores, truth[:, None], 1)
        ranks.append(np.where(truth < CANDIDATES, above.sum(axis=1), MISS))
    return means(np.concatenate(ranks))["mrr"]


def recall(cases: list[Cases]) -> dict[str, float]:
    """The share of cases whose true place is a candidate that each source offered. Sources overlap."""
    total = sum(len(batch.answer) for batch in cases)
    found = np.concatenate([x.candidate[truth < CANDIDATES, truth[truth < CANDIDATES]] for x, truth in cases])
    offered = {
        name: (found[:, columns] > np.log(FLOOR) + 1e-5).any(axis=1) for name, columns in SOURCES.items()
    }
    offered["only nearness"] = ~np.any(list(offered.values()), axis=0)
    return {name: marks.sum() / total for name, marks in offered.items()} | {"any": len(found) / total}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser)
    parser.add_argument("--cases", type=int, default=16_000, help="training cases from each set")


def run(options: argparse.Namespace) -> None:
    random = np.random.default_rng(0)
    cases, validation = [], {}
    for name in SETS:
        training = make_split(load(options.data, name), "chronological", {}).training()
        cases += batches(
            training.log, draw_cases(training.log, training.train_targets, options.cases, random), BATCH
        )
        asked = min(6000, 3 * len(training.validation_targets))
        validation[name] = list(
            batches(training.log, draw_cases(training.log, training.validation_targets, asked, random), BATCH)
        )
    cases = [cases[at] for at in random.permutation(len(cases))]
    start = fresh_weights(cases[0].inputs, random)

    results = {}
    for group, columns in {"nothing": (), **GROUPS}.items():
        muted = {name: values.copy() for name, values in start.items()}
        muted["candidate_scale"][list(columns)] = 0
        muted["query_scale"][
            [QUERY_FACTS + column for column in columns if column.stage is Stage.TALLIED]
        ] = 0
        weights = train(muted, cases, len(cases), 0.006, "cpu")
        results[group] = {name: mrr(weights, cases) for name, cases in validation.items()}
    table = pd.DataFrame(results).T.rename_axis("without")
    table["mean"] = table.mean(axis=1)
    cells = (table - table.loc["nothing"]).map("{:+.3f}".format)
    cells.loc["nothing"] = table.loc["nothing"].map("{:.3f}".format)
    print(as_markdown(cells, "Validation MRR, over the mixture of questions that the ranker is trained on."))
    found = pd.DataFrame({name: recall(cases) for name, cases in validation.items()}).rename_axis("source")
    print(as_markdown(found.map("{:.2f}".format), "Recall by source."))
