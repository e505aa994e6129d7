"""The papers' tables, as texts."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import pandas as pd

from nextplace.evaluation.intervals import Bootstrap
from nextplace.experiments.papers.findings import SWEEP_CUTOFFS, DataSet, measure, title
from nextplace.experiments.papers.plans import ABLATION, COMPARISON, SWEPT, Plan

PUBLISHED = "Published figures, in brackets, are from other data."


class ResultTable(NamedTuple):
    title: str
    frame: pd.DataFrame
    note: str


def every_table(plan: Plan, data_sets: Sequence[DataSet]) -> list[ResultTable]:
    tables = [_statistics(plan, data_sets)]
    for data in data_sets:
        tables += [_comparison(plan, data), _ablation(plan, data), *_sweeps(data)]
    if plan.model == "eagru":
        tables.append(_improvements(plan, data_sets))
    return [table for table in tables if len(table.frame)]


def _table(heading: str, index: str, rows: Mapping[str, Mapping[str, str]], note: str) -> ResultTable:
    frame = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object)
    return ResultTable(heading, frame.fillna("-").rename_axis(index), note)


def _beside(ours: float | None, theirs: float | None, form: str = ".4f") -> str:
    return ("-" if ours is None else format(ours, form)) + ("" if theirs is None else f" ({theirs:{form}})")


def _statistics(plan: Plan, data_sets: Sequence[DataSet]) -> ResultTable:
    def derived(counts: Mapping[str, int]) -> float | None:
        if not counts:
            return None
        users, places = counts["users"], counts["places"]
        return places / users if plan.model == "mactp" else counts["check-ins"] / (users * places)

    column, form = ("places per user", ".2f") if plan.model == "mactp" else ("density", ".4f")
    rows = {}
    for data in data_sets:
        theirs = data.published.statistics if data.published else {}
        row = {key: _beside(count, theirs.get(key), ",") for key, count in data.statistics.items()}
        rows[data.name] = row | {column: _beside(derived(data.statistics), derived(theirs), form)}
    return _table("Data after the protocol's filters", "data", rows, PUBLISHED)


def _comparison(plan: Plan, data: DataSet) -> ResultTable:
    rows = {}
    for row, answers in data.of(COMPARISON):
        theirs = data.published.figures.get(row.label) if data.published else None
        rows[row.label] = {
            title(metric): _beside(
                answers and measure(answers.rank, metric), (theirs and theirs[number]) or None
            )
            for number, metric in enumerate(plan.metrics)
        }
        if answers and plan.model == "eagru":
            rows[row.label]["Acc@1"] = f"{measure(answers.rank, 'acc@1'):.4f}"
            for metric in ("acc@1", "acc@10"):
                rows[row.label][f"all places: {title(metric)}"] = f"{measure(answers.open_rank, metric):.4f}"
        rows[row.label]["fit (s)"] = f"{answers.fit_seconds:.0f}" if answers else "failed"
    source = [f"In brackets: published for {data.published.name}, on other data."] if data.published else []
    return _table(f"Comparison on {data.name}", "model", rows, " ".join(source + data.notes))


def _ablation(plan: Plan, data: DataSet) -> ResultTable:
    full, rows = data.finished(ABLATION).get(plan.model), dict[str, dict[str, str]]()
    columns = [("", "rank", metric) for metric in ("acc@1", "acc@5", "acc@10", "ndcg@5", "ndcg@10")]
    if plan.model == "eagru":
        columns = [("", "rank", "acc@10"), *(("all places: ", "open_rank", m) for m in ("acc@1", "acc@10"))]
    for row, answers in data.of(ABLATION):
        rows[row.label] = {}
        for prefix, kind, metric in columns:
            text = f"{measure(getattr(answers, kind), metric):.4f}" if answers else "failed"
            if answers and full and row.label != plan.model:
                ranks = {"variant": getattr(answers, kind), "full": getattr(full, kind)}
                interval = Bootstrap(ranks, data.user).difference("variant", "full", metric).interval
                text += " [{:+.3f}, {:+.3f}]".format(*interval) if interval else ""
            rows[row.label][prefix + title(metric)] = text
    note = (
        "In square brackets: the 95% interval of the difference from the full model, from resampling users."
    )
    return _table(f"Ablation on {data.name}", "variant", rows, note)


def _sweeps(data: DataSet) -> Iterator[ResultTable]:
    metrics = [f"{kind}@{k}" for kind in ("acc", "ndcg") for k in SWEEP_CUTOFFS]
    for setting in SWEPT:
        rows, yardsticks = {}, data.sweep(setting, "favourites")
        for value, answers in data.sweep(setting, "mactp").items():
            yardstick = yardsticks[value]
            rows[str(value)] = {"cases": f"{len(yardstick.rank):,}" if yardstick else "0"}
            if answers and yardstick:
                rows[str(value)]["favourites Acc@10"] = f"{measure(yardstick.rank, 'acc@10'):.3f}"
                rows[str(value)] |= {
                    title(metric): f"{measure(answers.rank, metric):.3f}" for metric in metrics
                }
        note = "Each value makes other cases, so read each row against favourites."
        yield _table(f"Sweep of {setting} on {data.name}", setting, rows, note)


def _improvements(plan: Plan, data_sets: Sequence[DataSet]) -> ResultTable:
    def gains(accuracy: Mapping[str, float]) -> dict[str, float]:
        own = accuracy.get(plan.model)
        found = {
            name: 100 * (1 - accuracy[name] / own) for name in plan.baselines if own and name in accuracy
        }
        return found | {"mean": fmean(found.values())} if found else {}

    rows: dict[str, dict[str, str]] = {}
    for data in data_sets:
        ours = gains({name: measure(each.rank, "acc@10") for name, each in data.finished(COMPARISON).items()})
        theirs = gains(
            {name: each[0] for name, each in data.published.figures.items()} if data.published else {}
        )
        for name, gain in ours.items():
            rows.setdefault(name, {})[data.name] = _beside(gain, theirs.get(name), ".2f")
    note = f"As in the paper's table 6: the gain in Acc@10 as a percentage of {plan.title}'s own. {PUBLISHED}"
    return _table(f"Improvement of {plan.title}", "over", rows, note)
