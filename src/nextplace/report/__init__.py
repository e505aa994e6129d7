"""Results as one self-contained page. It shows only totals and means, never a user or a place."""

import os
from pathlib import Path

from nextplace.errors import NextplaceError, require
from nextplace.evaluation import Evaluation
from nextplace.report.backtest import backtest_page
from nextplace.report.page import render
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
        >>> nextplace.write_report(result, "report.html", source="a simulated city")
    """
    with replacing(check_report_path(path)) as file:
        file.write(render(backtest_page(evaluation, title, source)).encode())


def check_report_path(path: str | os.PathLike[str]) -> Path:
    """Refuse what `write_report` would refuse. Call it before long work."""
    for module in ("jinja2", "plotly"):
        require(module, "report")
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise NextplaceError(f"The report is a web page. End its name with .html, unlike {path}.")
    return Path(path)
