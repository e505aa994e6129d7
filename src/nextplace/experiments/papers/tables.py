"""The papers' tables, as texts."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd

from nextplace.evaluation.intervals import LEAST_USERS
from nextplace.experiments.papers.findings import SWEEP_CUTOFFS, DataSet, Finding, Measure
from nextplace.experiments.papers.plans import ABLATION, COMPARISON, SWEPT, Plan

PUBLISHED = "Published figures, in brackets, are from other data."


class ResultTable(NamedTuple):
    title: str
    frame: pd.DataFrame
    note: str


def every_table(plan: Plan, data_sets: Sequence[DataSet]) -> list[ResultTable]:
    tables = [_statistics(plan, data_sets)]
    for data in data_sets:
        tables += [_comparison(data), _ablation(data), *_short_histories(data), *_sweeps(data)]
    if plan.model == "eagru":
        tables.append(_improvements(plan, data_sets))
    return [table for table in tables if len(table.frame)]


def heading(experiment: str, data: DataSet) -> str:
    """`experiment` may be a swept setting."""
    return f"{f'Sweep of {experiment}' if experiment in SWEPT else experiment.capitalize()} on {data.name}"


def _table(title: str, index: str, rows: Mapping[str, Mapping[str, str]], *notes: str) -> ResultTable:
    frame = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object)
    return ResultTable(title, frame.fillna("-").rename_axis(index), " ".join(filter(None, notes)))


def _beside(ours: str, theirs: float | None, form: str) -> str:
    return ours if theirs is None else f"{ours} ({theirs:{form}})"


def _figure(finding: Finding, measure: Measure, form: str = ".4f") -> str:
    mean, spread = finding.mean(measure), finding.spread(measure)
    return ("-" if mean is None else format(mean, form)) + ("" if spread is None else f" ± {spread:{form}}")


def _seeds(finding: Finding, table: Mapping[str, Finding]) -> dict[str, str]:
    """A column for a table in which some row has several."""
    return {"seeds": str(len(finding.fits))} if any(len(each.fits) > 1 for each in table.values()) else {}


def _legend(data: DataSet, table: Mapping[str, Finding]) -> Iterator[str]:
    if data.sampled:
        yield (
            f"Sampled: the true place is ranked among {data.sampled:,} sampled places that the user never "
            "visited. All places: the same cases, with every place ranked."
        )
    if any(len(finding.fits) > 1 for finding in table.values()):
        yield "± is the standard deviation over seeds."


def _statistics(plan: Plan, data_sets: Sequence[DataSet]) -> ResultTable:
    def derived(counts: Mapping[str, int]) -> float:
        users, places = counts["users"], counts["places"]
        return places / users if plan.model == "mactp" else counts["check-ins"] / (users * places)

    column, form = ("places per user", ".2f") if plan.model == "mactp" else ("density", ".4f")
    rows = {}
    for data in data_sets:
        theirs = data.published.statistics if data.published else {}
        row = {key: _beside(f"{count:,}", theirs.get(key), ",") for key, count in data.statistics.items()}
        row[column] = _beside(
            format(derived(data.statistics), form), derived(theirs) if theirs else None, form
        )
        rows[data.name] = row
    note = PUBLISHED * any(data.published for data in data_sets)
    return _table("Data after the protocol's filters", "data", rows, note)


def _comparison(data: DataSet) -> ResultTable:
    findings, rows = data.of(COMPARISON), {}
    for label, finding in findings.items():
        theirs = dict(
            zip(data.measures, data.published.figures.get(label, ()) if data.published else (), strict=False)
        )
        row = {each.title: _beside(_figure(finding, each), theirs.get(each), ".4f") for each in data.measures}
        seconds = f"{fmean(fit.fit_seconds for fit in finding.fits):.0f}" if finding.fits else "failed"
        rows[label] = row | _seeds(finding, findings) | {"fit (s)": seconds}
    source = f"In brackets: published for {data.published.name}, on other data." if data.published else ""
    return _table(heading(COMPARISON, data), "model", rows, *_legend(data, findings), source, *data.notes)


def _ablation(data: DataSet) -> ResultTable:
    findings, rows = data.of(ABLATION), dict[str, dict[str, str]]()
    for label, finding in findings.items():
        rows[label] = {}
        for measure, gaps in data.ablated.items():
            text = _figure(finding, measure) if finding.fits else "failed"
            if label in gaps and (interval := gaps[label].interval):
                text += " [{:+.3f}, {:+.3f}]".format(*interval)
            rows[label][measure.title] = text
        rows[label] |= _seeds(finding, findings)
    note = (
        "In square brackets: the 95% interval of the difference from the full model, from resampling users."
        if len(set(data.user.tolist())) >= LEAST_USERS
        else f"Fewer than {LEAST_USERS} users give no interval."
    )
    return _table(heading(ABLATION, data), "variant", rows, *_legend(data, findings), note)


def _short_histories(data: DataSet) -> Iterator[ResultTable]:
    """Friends should help most where a user's own history says little."""
    if data.plan.model == "mactp":
        by_user = data.known[np.unique(data.user, return_index=True)[1]]
        most = int(np.quantile(by_user, 0.25, method="lower"))
        short = data.ablation_on(data.known <= most)
        title, frame, note = _ablation(short)
        who = f"The quarter of users with the fewest check-ins before the test, {most:,} at most"
        yield ResultTable(f"{title}, short histories", frame, f"{who}: {len(short.user):,} cases. {note}")


def _sweeps(data: DataSet) -> Iterator[ResultTable]:
    measures = [Measure(f"{kind}@{k}") for kind in ("acc", "ndcg") for k in SWEEP_CUTOFFS]
    for setting in SWEPT:
        rows, yardsticks = {}, data.sweep(setting, "favourites")
        for value, finding in data.sweep(setting, "mactp").items():
            yardstick = yardsticks[value]
            rows[str(value)] = {
                "cases": f"{len(yardstick.fits[0].rank):,}" if yardstick.fits else "0",
                "favourites Acc@10": _figure(yardstick, Measure("acc@10"), ".3f"),
                **{measure.title: _figure(finding, measure, ".3f") for measure in measures},
            }
        note = "Each value makes other cases, so read each row against favourites."
        yield _table(heading(setting, data), setting, rows, note)


def _improvements(plan: Plan, data_sets: Sequence[DataSet]) -> ResultTable:
    def gains(accuracy: Mapping[str, float]) -> dict[str, float]:
        own = accuracy.get(plan.model)
        return {name: 100 * (1 - accuracy[name] / own) for name in plan.baselines if own and name in accuracy}

    rows: dict[str, dict[str, str]] = {name: {} for name in (*plan.baselines, "mean")}
    notes = [f"As in the paper's table 6: the gain in Acc@10 as a percentage of {plan.title}'s own."]
    notes += {f"Acc@10 is among {data.sampled:,} sampled places." for data in data_sets if data.sampled}
    notes.append(PUBLISHED * any(data.published for data in data_sets))
    for data in data_sets:
        means = {label: finding.mean(data.measures[0]) for label, finding in data.of(COMPARISON).items()}
        ours = gains({label: mean for label, mean in means.items() if mean is not None})
        theirs = gains(
            {name: row[0] for name, row in data.published.figures.items()} if data.published else {}
        )
        shared = [name for name in ours if name in theirs]
        if averaged := shared or list(ours):
            ours["mean"] = fmean(ours[name] for name in averaged)
            theirs |= {"mean": fmean(theirs[name] for name in shared)} if shared else {}
            notes.append(
                f"On {data.name} the mean is over {', '.join(averaged)}{' on both sides' * bool(shared)}."
            )
        for name, gain in ours.items():
            rows[name][data.name] = _beside(f"{gain:.2f}", theirs.get(name), ".2f")
    return _table(
        f"Improvement of {plan.title}", "over", {name: row for name, row in rows.items() if row}, *notes
    )
