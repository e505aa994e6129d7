"""The sections of a forecasting task's page."""

from collections.abc import Iterator

from nextplace.evaluation import Evaluation, forecast_display
from nextplace.evaluation.display import Summary
from nextplace.evaluation.tasks import TASKS
from nextplace.report import charts
from nextplace.report.page import Section

FIGURES = {
    "horizon": "Average precision ranks all pairs of user and place together, and a visit that is not listed "
    "is a miss. Expected / seen is of the listed places, and should be near 1.",
    "when": "A Brier score is the mean squared error of a chance, so lower is better. Coverage is the share "
    "of waits within the 80% interval, allowing for those that the log cuts short.",
    "footfall": "Lower deviance and error are better. Counts are whole, so the 80% interval holds more than "
    "80% of them. Adjusted coverage allows for that, and should be near 0.8.",
}


def _result(evaluation: Evaluation, summary: Summary) -> Iterator[Section]:
    (spread, comparison), *others = forecast_display.tables(summary)
    text = " ".join([FIGURES[summary["task"]], *spread, *forecast_display.left_out(summary)])
    yield Section("Result", text, forecast_display.verdict(summary), tables=[comparison])
    for (title,), table in others:
        yield Section(title.removesuffix(":"), tables=[table])


def _calibration(evaluation: Evaluation, summary: Summary) -> Iterator[Section]:
    curves: dict[str, dict[str, charts.Points]] = {}
    for name, result in summary["results"].items():
        for title, bins in result["calibration"].items():
            curves.setdefault(title, {})[name] = [said for said, _ in bins], [seen for _, seen in bins]
    scale = charts.SHARE if TASKS[summary["task"]].unit == "user" else {}
    drawn = [
        charts.calibration(f"calibration-{at}", title, points, "Forecast", "Seen", **scale)
        for at, (title, points) in enumerate(curves.items())
    ]
    text = "Each point is a bin of forecasts. Below the diagonal, a model expects too much."
    yield Section("Calibration", text, charts=drawn)


SECTIONS = (_result, _calibration)
