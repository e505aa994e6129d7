"""An evaluation as one self-contained page. It shows only totals and means, never a user or a place."""

import os
from importlib.resources import files
from pathlib import Path

from nextplace.errors import NextplaceError, require
from nextplace.evaluation import Evaluation, display
from nextplace.evaluation.summary import YARDSTICK
from nextplace.util.writing import replacing


def write_report(
    evaluation: Evaluation, path: str | os.PathLike[str], title: str = "Backtest report"
) -> None:
    """Write the page, which needs no network."""
    path = check_report_path(path)
    from jinja2 import Environment, StrictUndefined
    from plotly.offline import get_plotlyjs

    from nextplace.report.charts import charts, colours

    summary = evaluation.to_dict()
    results = dict(sorted(summary["results"].items(), key=lambda item: -item[1]["mrr"]))
    summary["results"] = results
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string((files(__name__) / "page.html").read_text("utf-8")).render(
        title=title,
        summary=summary,
        task=display.task(summary),
        leader=next(iter(results), None),
        yardstick=YARDSTICK,
        labels={metric: display.LABELS[metric] for metric in display.HEADLINES},
        comparison=display.comparison(summary),
        differences=display.differences(summary),
        slices=display.slices(summary),
        colours=colours(results),
        charts=charts(evaluation, results),
        plotly=get_plotlyjs(),
    )
    with replacing(path) as file:
        file.write(page.encode())


def check_report_path(path: str | os.PathLike[str]) -> Path:
    """Refuse what `write_report` would refuse. Call it before long work."""
    for module in ("jinja2", "plotly"):
        require(module, "report")
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise NextplaceError(f"The report is a web page. End its name with .html, unlike {path}.")
    return Path(path)
