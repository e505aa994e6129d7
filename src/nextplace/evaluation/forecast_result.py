"""What the backtest of a forecasting task found."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nextplace.evaluation import forecast_display
from nextplace.evaluation.display import Block
from nextplace.evaluation.intervals import Ratio, Resamples
from nextplace.evaluation.result import Evaluation, in_utc
from nextplace.evaluation.summary import costs, mean_of
from nextplace.evaluation.tasks.task import Task
from nextplace.util.units import DAY


class Answered(NamedTuple):
    forecast: Any
    predict_seconds: float
    fit_seconds: float
    seed: int


@dataclass(frozen=True, eq=False, repr=False)
class ForecastEvaluation(Evaluation):
    """An `Evaluation` of the task `horizon`, `when` or `footfall`. Its runs hold `Answered`."""

    task: Task = field(kw_only=True)

    def _columns(self, result: dict[str, Any]) -> tuple[Iterable[str], dict[str, Any]]:
        row = {}
        for metric, interval in result["intervals"].items():
            row[f"{metric}_low"], row[f"{metric}_high"] = interval or (None, None)
        return self.task.labels, row | self._gaps("lead", result["vs_baseline"])

    def _cases(self, outcome: Answered) -> pd.DataFrame:
        task, log = self.task, self.split.checkins
        case, columns = task.table(outcome.forecast)
        columns = {task.unit: task.subject[case], "as_of": task.moment[case]} | columns
        readable = {"user": log.user_ids, "place": log.place_ids, "as_of": in_utc, "start": in_utc}
        return pd.DataFrame(
            {name: readable.get(name, np.asarray)(each) for name, each in columns.items()}, case
        )

    def _comparison(self) -> tuple[pd.DataFrame, str]:
        return forecast_display.comparison(self._summary), forecast_display.caption(self._summary)

    def _blocks(self) -> Iterable[Block]:
        return forecast_display.blocks(self._summary)

    def _question(self) -> dict[str, Any]:
        task = self.task
        return {
            "task": task.name,
            "horizon_days": task.horizon / DAY or None,
            "cases": len(task.moment),
            f"{task.unit}s": len(np.unique(task.subject)),
            "moments": len(np.unique(task.moment)),
            "fingerprint": task.fingerprint,
            "left_out": {why: cases for why, cases in task.left_out.items() if cases},
            "baseline": task.baseline,
        }

    def _results(self) -> dict[str, dict[str, Any]]:
        task = self.task
        ratios = {name: [task.ratios(run.forecast) for run in runs] for name, runs in self.runs.items()}
        means = {
            (name, metric): Ratio(np.mean([each[metric].part for each in by_seed], axis=0), whole)
            for name, by_seed in ratios.items()
            for metric, (_, whole) in by_seed[0].items()
            if whole.any()
        }
        resamples, results = Resamples(means, task.subject), {}
        for name, runs in self.runs.items():
            compared = [metric for model, metric in means if model == name]
            results[name] = self._figures(runs, ratios[name]) | {
                "intervals": {metric: resamples.interval(name, metric) for metric in compared},
                "vs_baseline": {
                    metric: resamples.difference(name, task.baseline, metric)._asdict()
                    for metric in compared
                    if task.baseline in self.runs
                },
            }
        return results

    def _figures(self, runs: Sequence[Answered], ratios: Sequence[dict[str, Ratio]]) -> dict[str, Any]:
        task = self.task
        by_seed = [
            {metric: ratio.value for metric, ratio in each.items()} | task.checks(run.forecast)
            for run, each in zip(runs, ratios, strict=True)
        ]
        return {
            **{metric: mean_of(each[metric] for each in by_seed) for metric in task.labels},
            **costs(runs, by_seed, len(task.moment)),
            "calibration": {
                title: curve.tolist() for title, curve in task.calibration(runs[0].forecast).items()
            },
        }
