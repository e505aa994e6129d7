"""What a report is made of, and its HTML. Every text is escaped, and layout is left to the page."""

import re
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import NamedTuple

import pandas as pd

from nextplace.report.charts import Chart
from nextplace.report.colours import colours


class Card(NamedTuple):
    label: str
    figure: str
    remarks: Sequence[str] = ()


class Section(NamedTuple):
    """One panel of a page. Its charts share a legend, and each needs an id of its own."""

    title: str
    text: str = ""
    verdict: str = ""  # stands out, above the text
    cards: Sequence[Card] = ()
    charts: Sequence[Chart] = ()
    tables: Sequence[pd.DataFrame] = ()  # of texts; the index is the first column
    facts: Mapping[str, str] = {}


class Page(NamedTuple):
    title: str
    facts: Mapping[str, str]  # what was run, on what
    warnings: Sequence[str]
    sections: Sequence[Section]


def render(page: Page) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from plotly.offline import get_plotlyjs

    environment = Environment(
        loader=PackageLoader("nextplace.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    charts = [chart for section in page.sections for chart in section.charts]
    # The charts with a legend go first, so that the models which it tells apart get the clearest colours.
    palette = colours(
        name for chart in sorted(charts, key=lambda each: not each.keyed) for name in chart.traces
    )
    return environment.get_template("page.html").render(
        page=page,
        version=version("nextplace"),
        colours=palette,
        figures={chart.id: chart.figure(palette) for chart in charts},
        legend=_legend,
        lines=_lines,
        longest_line=_longest_line,
        plotly=get_plotlyjs(),
    )


def _legend(section: Section) -> list[str]:
    return list(dict.fromkeys(name for chart in section.charts if chart.keyed for name in chart.traces))


def _lines(cell: str) -> list[str]:
    """A figure, then each spread, interval or aside that goes under it.

    >>> _lines("0.25 ± 0.01 [-0.1, +0.2]")
    ['0.25', '± 0.01', '[-0.1, +0.2]']
    """
    return re.split(r" (?=[±(\[])", cell.strip())


def _longest_line(table: pd.DataFrame) -> int:
    return max(len(line) for cell in table.to_numpy().flat for line in _lines(cell))
