"""The kinds of chart, as Plotly figures in plain dictionaries. Each takes its values by model."""

from collections.abc import Mapping, Sequence
from html import escape
from textwrap import wrap
from typing import Any, NamedTuple

from nextplace.evaluation.intervals import Difference
from nextplace.report.colours import MUTED

Spec = dict[str, Any]
Points = tuple[Sequence[float], Sequence[float]]

GUIDE = "#8a94a6"
CLEAR = "rgba(0,0,0,0)"
SHARE = {"tickformat": ".1~%", "hoverformat": ".1%"}
"""For an axis of values from 0 to 1."""

NAME_COLUMNS = 34  # how many characters fit across the narrowest chart
NAME_LINE, BAR_ROOM = 16, 22  # pixels


class Chart(NamedTuple):
    id: str
    title: str
    traces: Mapping[str, Spec]  # by model
    layout: Spec
    keyed: bool = True  # whether it needs a legend

    def figure(self, colours: Mapping[str, str]) -> Spec:
        layout = {
            "height": 280,
            "margin": {"l": 8, "r": 16, "t": 8, "b": 8},
            "font": {"family": "system-ui, sans-serif", "size": 12},
            "paper_bgcolor": CLEAR,
            "plot_bgcolor": CLEAR,
            "showlegend": False,  # the page's own wraps long names, and prints whole
        }
        data = [_painted(trace, name, colours[name]) for name, trace in self.traces.items()]
        return {"data": data, "layout": layout | self.layout}


def axis(title: str = "", **options: Any) -> Spec:
    """`options` are those of a Plotly axis."""
    return {"title": {"text": title, "standoff": 8}, "automargin": True, "fixedrange": True, **options}


def lines(
    id: str, title: str, points: Mapping[str, Points], across: Spec, up: Spec, marked: bool = True
) -> Chart:
    mode = "lines+markers" if marked else "lines"
    traces = {name: {"x": list(x), "y": list(y), "mode": mode} for name, (x, y) in points.items()}
    return Chart(id, title, traces, {"xaxis": across, "yaxis": up})


def calibration(
    id: str, title: str, points: Mapping[str, Points], said: str, happened: str, **scale: Any
) -> Chart:
    """Forecasts against what happened, over the diagonal where the two agree. `scale` goes to both axes."""
    most = max((max(values, default=0) for both in points.values() for values in both), default=0)
    across, up = (axis(each, rangemode="tozero", **scale) for each in (said, happened))
    chart = lines(id, title, points, across, up)
    return chart._replace(layout=chart.layout | {"shapes": [_guide(x0=0, y0=0, x1=most, y1=most)]})


def bars(id: str, title: str, shares: Mapping[str, Mapping[str, float | None]]) -> Chart:
    """For each model, a share in each group."""
    traces = {
        name: {"type": "bar", "x": [_label(group, 10) for group in groups], "y": list(groups.values())}
        for name, groups in shares.items()
    }
    across = axis(showgrid=False, tickangle=0, type="category")
    return Chart(id, title, traces, {"xaxis": across, "yaxis": axis(rangemode="tozero", **SHARE)})


def intervals(id: str, title: str, gaps: Mapping[str, Difference]) -> Chart:
    """Differences around zero. Each name stands above its bar, so that its length takes no width from it."""
    traces, names, rules, depth = {}, [], [], 0
    for name, (mean, interval) in gaps.items():
        text, (low, high) = _label(name, NAME_COLUMNS), interval or (mean, mean)
        names.append(
            {"text": text, "showarrow": False, "align": "left", "borderpad": 0}
            | {"xref": "paper", "x": 0, "xanchor": "left", "y": depth + 3, "yanchor": "top"}
        )
        depth += NAME_LINE * (text.count("<br>") + 1) + BAR_ROOM
        rules.append(depth)
        bar = {"array": [high - mean], "arrayminus": [mean - low], "width": 4}
        traces[name] = {"x": [mean], "y": [depth - BAR_ROOM / 2], "mode": "markers", "error_x": bar}
        traces[name]["hoverinfo"] = "x"
    layout = {
        "xaxis": axis(
            rangemode="tozero", hoverformat="+.4f", tickangle=0, nticks=6, zeroline=False, showgrid=False
        ),
        "yaxis": axis(range=[depth + 1, 0], tickvals=rules, showticklabels=False, zeroline=False),
        "annotations": names,
        "shapes": [_guide(x0=0, x1=0, yref="paper", y0=0, y1=1)],
        "margin": {"l": 16, "r": 16, "t": 4, "b": 24},
        "height": depth + 28,
    }
    return Chart(id, title, traces, layout, keyed=False)


def _painted(trace: Spec, name: str, colour: str) -> Spec:
    return trace | {
        "name": _label(name, NAME_COLUMNS),
        "legendgroup": name,
        "cliponaxis": False,  # or a point at zero would be cut in half
        "hoverlabel": {"namelength": -1},
        "marker": {"color": colour, "size": 7},
        "line": {"color": colour, "width": 1.5 if name in MUTED else 2.5},
    }


def _guide(**ends: Any) -> Spec:
    return {"type": "line", "layer": "below", "line": {"color": GUIDE, "width": 1, "dash": "dot"}, **ends}


def _label(text: str, columns: int) -> str:
    """Wrapped, and escaped because Plotly reads some tags in its labels, links among them."""
    return "<br>".join(escape(line, quote=False) for line in wrap(text, columns))
