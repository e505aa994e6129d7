"""What each column of the ranker's evidence is worth to each head, and which sources find the true place.

A column is replaced by its regression on the others within the set, so what they can say for it costs
nothing. The rise in the shipped scorer's loss is estimated to second order (Gauss-Newton), from one backward
pass. Nothing is trained, candidates stay the same, and only validation parts are asked about.
"""

import argparse

import autograd.numpy as anp
import numpy as np
import pandas as pd
from autograd import make_vjp

from benchmarks.common.public_sets import PRETRAINING_SETS, add_data_argument, load
from benchmarks.ranker.pretrain import UNDATED
from nextplace.evaluation.preparation import make_split
from nextplace.models.ranker.cases import Cases, make_cases
from nextplace.models.ranker.columns import GROUPS, QUERY_FACTS, C, Q, Stage
from nextplace.models.ranker.evidence import CANDIDATES
from nextplace.models.ranker.layers import log_sum_exp, sigmoid
from nextplace.models.ranker.sampling import draw_batches
from nextplace.models.ranker.scorer import FLOOR, encode, next_scores, outlook, visit_logits, wait_logits
from nextplace.models.ranker.weights import PRETRAINED, load_scorer
from nextplace.util.arrays import UNKNOWN, Arrays
from nextplace.util.tables import as_markdown

HEADS = ("next", "wait", "visit")
IN_GAPS, RIDGE = 0.5, 1e-4
SOURCES = {
    "own": [C.VISITS],
    "crowd's paths": [column for column in GROUPS["crowd"] if column.stage is Stage.TALLIED],
    "friends": [C.FRIENDS],
    "companions and similar": [C.COMPANIONS, C.SIMILAR],
    "latest in region": [C.REGION_SHARE],
}


def with_totals(columns: list[C]) -> tuple[list[int], list[int]]:
    """Where these lie in a candidate's row, and their totals in the query's."""
    return list(columns), [QUERY_FACTS + column for column in columns if column.stage is Stage.TALLIED]


REMOVALS = {
    "group": {group: with_totals(columns) for group, columns in GROUPS.items()},
    "candidate's column": {column.name: with_totals([column]) for column in C},
    "query's column": {column.name: ([], [column]) for column in Q},
}


def slopes(
    weights: Arrays, cases: Cases, head: str, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Random gradients by the candidates' and the query's evidence, whose covariance is the curvature."""

    def logits_of(evidence):
        encoded = encode(weights | {"query_mean": -evidence[1]}, cases.inputs._replace(candidate=evidence[0]))
        if head == "next":
            scores, elsewhere = next_scores(weights, encoded)
            return anp.concatenate([scores[:, :CANDIDATES], elsewhere], axis=1)
        ahead = outlook(weights, encoded)
        return wait_logits(weights, ahead) if head == "wait" else visit_logits(weights, encoded, ahead)

    query_shift = np.zeros_like(cases.inputs.query) - weights["query_mean"]
    backward, logits = make_vjp(logits_of)((cases.inputs.candidate, query_shift))
    signs = random.choice(np.float32([-1, 1]), logits.shape)
    if head == "next":
        chance = np.exp(logits - log_sum_exp(logits))
        noise = signs * np.sqrt(chance) * (cases.answer != UNKNOWN)[:, None]
        noise -= chance * noise.sum(axis=1, keepdims=True)
    else:
        noise = signs * np.sqrt(getattr(cases, head).at_risk * sigmoid(logits) * sigmoid(-logits))
    by_candidate, by_query = backward(noise)
    return by_candidate[:, :CANDIDATES], by_query[:, None]


class Regression:
    """Of any columns on the rest. Values and slopes are [cases, rows, columns]; a row weighs by its slope."""

    def __init__(self, values: np.ndarray, slope: np.ndarray) -> None:
        weight, rows = np.linalg.norm(slope, axis=2).ravel(), values.reshape(-1, values.shape[2])
        weight /= weight.sum()
        rows = rows - weight @ rows
        covariance = ((rows.T * weight) @ rows).astype(np.float64)
        self.precision = np.linalg.inv(covariance + RIDGE * np.eye(len(covariance)))
        self.products = (rows @ self.precision.astype(np.float32)).reshape(values.shape).mT @ slope

    def change(self, columns: list[int]) -> np.ndarray:
        """For each case, the slopes times what the regression misses of these columns."""
        block = np.ix_(np.array(columns, int), np.array(columns, int))
        return (self.products[:, *block] * np.linalg.inv(self.precision[block])).sum(axis=(1, 2))


def costs(
    weights: Arrays, batches: list[Cases], head: str, random: np.random.Generator
) -> dict[tuple, float]:
    """In thousandths of a nat for each case."""
    by_candidate, by_query = map(
        np.concatenate, zip(*(slopes(weights, each, head, random) for each in batches), strict=True)
    )
    candidate = Regression(
        np.concatenate([each.inputs.candidate[:, :CANDIDATES] for each in batches]), by_candidate
    )
    query = Regression(np.concatenate([each.inputs.query[:, None] for each in batches]), by_query)
    return {
        (kind, name): 1000 * np.mean((candidate.change(own) + query.change(shared)) ** 2) / 2
        for kind, removals in REMOVALS.items()
        for name, (own, shared) in removals.items()
    }


def recall(batches: list[Cases]) -> dict[str, float]:
    """The share of next places that are candidates which each source offered. Sources overlap."""
    total, rows = sum((each.answer != UNKNOWN).sum() for each in batches), []
    for each in batches:
        hit = (each.answer != UNKNOWN) & (each.answer < CANDIDATES)
        rows.append(each.inputs.candidate[hit, each.answer[hit]])
    found = np.concatenate(rows) > np.log(FLOOR) + 1e-5
    offered = {name: found[:, columns].any(axis=1) for name, columns in SOURCES.items()}
    offered["only nearness"] = ~np.any(list(offered.values()), axis=0)
    return {name: marks.sum() / total for name, marks in offered.items()} | {"any": len(found) / total}


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """From a column for each head and set: the largest cost of each head, and where the largest of all is."""
    table = table.loc[table.max(axis=1).sort_values(ascending=False).index]
    largest = table.T.groupby(level=0, sort=False).max().T.assign(largest=table.max(axis=1))
    return largest.map("{:.1f}".format).assign(where=table.idxmax(axis=1).map(", ".join))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser)
    parser.add_argument("--sets", nargs="+", default=PRETRAINING_SETS)
    parser.add_argument("--cases", type=int, default=2048, help="from each set")


def run(options: argparse.Namespace) -> None:
    random, weights, measured, found = np.random.default_rng(0), load_scorer(PRETRAINED), {}, {}
    for name in options.sets:
        training = make_split(load(options.data, name), "chronological", {}).training()
        log, rows = training.log, training.validation_targets
        samples = draw_batches(log, rows, rows, options.cases, random, IN_GAPS)
        batches = [make_cases(log, sample, name not in UNDATED) for sample in samples]
        found[name] = recall(batches)
        for head in HEADS:
            if asked := [each for each in batches if head == "next" or each.wait]:
                measured[head, name] = costs(weights, asked, head, random)
    table, caption = (
        pd.DataFrame(measured),
        "The rise in loss, in thousandths of a nat, on the set where it is largest.",
    )
    for kind in REMOVALS:
        print(as_markdown(summary(table.loc[kind]).rename_axis(f"without the {kind}"), caption))
    print(as_markdown(pd.DataFrame(found).T.rename_axis("set").map("{:.2f}".format), "Recall by source."))
