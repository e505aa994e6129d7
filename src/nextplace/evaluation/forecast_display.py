"""A forecasting task's summary in words and tables."""

from collections.abc import Iterator

import pandas as pd

from nextplace.evaluation import display
from nextplace.evaluation.display import Block, Summary, by_model, counted, figure
from nextplace.evaluation.intervals import LEAST_USERS
from nextplace.evaluation.tasks import TASKS


def task(summary: Summary) -> str:
    unit, days = TASKS[summary["task"]].unit, summary["horizon_days"]
    horizon = f" over {days:g} day{'s' * (days != 1)}" if days else ""
    return (
        f"Task {summary['task']}{horizon}, protocol anytime: {counted(summary['cases'], 'case')} from "
        f"{counted(summary[unit + 's'], unit)} at {counted(summary['moments'], 'moment')}, "
        f"fingerprint {summary['fingerprint']}."
    )


def caption(summary: Summary) -> str:
    return " ".join([task(summary), *display.caveats(summary)])


def left_out(summary: Summary) -> list[str]:
    return [f"Left out {cases:,}: {why}." for why, cases in summary["left_out"].items()]


def comparison(summary: Summary) -> pd.DataFrame:
    return display.comparison(summary, TASKS[summary["task"]].labels)


def tables(summary: Summary) -> list[tuple[list[str], pd.DataFrame]]:
    kind, results = TASKS[summary["task"]], summary["results"]
    intervals = {
        name: {
            kind.labels[m]: "[{:.4f}, {:.4f}]".format(*ends)
            for m, ends in result["intervals"].items()
            if ends
        }
        for name, result in results.items()
    }
    leads = {
        name: {kind.labels[metric]: display.gap_text(gap) for metric, gap in result["vs_baseline"].items()}
        for name, result in results.items()
        if name != kind.baseline
    }
    found = [
        (display.spread(summary), comparison(summary)),
        ([f"95% intervals over {kind.unit}s:"], by_model(intervals)),
        ([f"Difference from {kind.baseline}{display.over(summary, kind.unit + 's')}"], by_model(leads)),
    ]
    return [(title, table) for title, table in found if not table.empty]


def verdict(summary: Summary) -> str:
    """How the best model stands against the baseline, on the task's main figure."""
    kind, results = TASKS[summary["task"]], summary["results"]
    metric, sign = kind.headline, -1 if kind.lower_is_better else 1
    gaps = {name: each["vs_baseline"].get(metric) for name, each in results.items() if name != kind.baseline}
    name = max(filter(gaps.get, gaps), key=lambda name: sign * results[name][metric], default=None)
    if name is None:
        return ""
    ends = [sign * end for end in gaps[name]["interval"] or ()]
    if results[name]["seen_in_pretraining"]:
        standing = "pretraining may have seen these cases"
    elif summary[kind.unit + "s"] < LEAST_USERS:
        standing = f"too few {kind.unit}s to judge"
    else:
        standing = display.standing([sorted(ends)])
    ours, theirs = (figure(results[each][metric], ".3f") for each in (name, kind.baseline))
    return f"{name} scores {ours} on {kind.labels[metric]} ({kind.baseline} {theirs}): {standing}."


def blocks(summary: Summary) -> Iterator[Block]:
    yield [task(summary), *display.preamble(summary), *left_out(summary)], None
    yield from tables(summary)
    if closing := [line for line in (verdict(summary), *display.failures(summary)) if line]:
        yield closing, None
