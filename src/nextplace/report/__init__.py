"""An evaluation as one self-contained page. It shows only totals and means, never a user or a place."""

import os
from importlib.resources import files
from pathlib import Path

from nextplace.errors import NextplaceError, require
from nextplace.evaluation import Evaluation, display
from nextplace.evaluation.intervals import LEAST_USERS
from nextplace.util.writing import replacing


def write_report(
    evaluation: Evaluation, path: str | os.PathLike[str], title: str = "Backtest report", source: str = ""
) -> None:
    """Write an evaluation as one web page, which needs no network. It needs the `report` extra.

    Args:
        evaluation: What `evaluate` returned.
        path: A name that ends with .html.
        title: The page's heading.
        source: What to call the input. The default names the files that `evaluate` was given.

    Example:
        >>> import nextplace
        >>> result = nextplace.evaluate(nextplace.simulate(users=5, places=20, checkins=200), "markov")
        >>> nextplace.write_report(result, "report.html")
    """
    path = check_report_path(path)
    from jinja2 import Environment, StrictUndefined
    from plotly.offline import get_plotlyjs

    from nextplace.report.charts import charts, colours

    summary = evaluation.to_dict()
    for each in display.protocols(summary):
        each["results"] = dict(sorted(each["results"].items(), key=lambda item: -item[1]["mrr"]))
    results = summary["results"]
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string((files(__name__) / "page.html").read_text("utf-8")).render(
        title=title,
        source=source or evaluation.setup.files,
        summary=summary,
        display=display,
        least_users=LEAST_USERS,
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
