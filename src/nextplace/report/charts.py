"""The report's charts, as Plotly figures in plain dictionaries."""

from collections.abc import Iterable, Mapping
from html import escape
from itertools import cycle
from typing import Any

import numpy as np
from plotly.colors import qualitative

from nextplace.evaluation import Evaluation
from nextplace.evaluation.display import HEADLINES, LABELS
from nextplace.evaluation.summary import FAVOURITES, VS_COUNTING, top_guesses
from nextplace.models.metrics import DEPTH, accuracy_curve, reliability

Results = Mapping[str, Any]
Figure = dict[str, Any]

GREYS = {
    "favourites": "#475467",
    "fading": "#1d2939",
    "markov": "#8793a5",
    "stay-put": "#a8a29e",
    "popular": "#bcc4d0",
}
PALETTE = (
    "#2563eb",
    "#ea580c",
    "#059669",
    "#9333ea",
    "#db2777",
    "#ca8a04",
    "#0891b2",
    *qualitative.Dark24[3:],
)
GUIDE = {"color": "#98a2b3", "width": 1, "dash": "dot"}
LEGEND = {"orientation": "h", "yanchor": "bottom", "y": 1.02}


def colours(names: Iterable[str]) -> dict[str, str]:
    """The counting models are grey, so that the others stand out."""
    bright = cycle(PALETTE)
    return {name: GREYS.get(name) or next(bright) for name in names}


def charts(evaluation: Evaluation, results: Results) -> dict[str, Figure]:
    return {
        **{f"difference-{metric}": _differences(results, metric) for metric in HEADLINES},
        **{f"slices-{metric}": _slices(results, metric) for metric in ("acc@1", "acc@10")},
        "curves": _curves(evaluation, results),
        **({"calibration": _calibration(evaluation, results)} if evaluation.split.is_open else {}),
    }


def _differences(results: Results, metric: str) -> Figure:
    traces = []
    for name, colour in colours(results).items():
        if (gain := results[name][VS_COUNTING].get(metric)) and gain["model"] != name:
            mean, (low, high) = gain["difference"], gain["interval"] or [gain["difference"]] * 2
            bar = {"array": [high - mean], "arrayminus": [mean - low], "color": colour, "width": 4}
            traces.append(_trace(name, colour, x=[mean], y=[_label(name)], mode="markers", error_x=bar))
    across = _axis(f"Difference in {LABELS[metric]}", zerolinecolor=GREYS[FAVOURITES], hoverformat="+.4f")
    down = _axis("", range=[len(traces) - 0.5, -0.5], type="category")
    return _figure(traces, across, down, height=90 + 32 * len(traces), showlegend=False)


def _slices(results: Results, metric: str) -> Figure:
    traces = []
    for name, colour in colours(results).items():
        parts = results[name]["slices"]
        kinds = [f"{kind}<br>{part['cases']:,}" for kind, part in parts.items()]
        traces.append(_trace(name, colour, type="bar", x=kinds, y=[part[metric] for part in parts.values()]))
    return _figure(traces, _axis("", showgrid=False, tickangle=0), _share(LABELS[metric], range=[0, 1.02]))


def _curves(evaluation: Evaluation, results: Results) -> Figure:
    traces = []
    for name, colour in colours(results).items():
        curve = accuracy_curve(np.stack([run.rank for run in evaluation.runs[name]]))
        traces.append(_trace(name, colour, x=list(range(1, DEPTH + 1)), y=curve.tolist(), mode="lines"))
    across = _axis("k", type="log", tickvals=[1, 2, 5, 10, 20, 50, 100])
    return _figure(traces, across, _share("Acc@k", rangemode="tozero"), hovermode="x unified")


def _calibration(evaluation: Evaluation, results: Results) -> Figure:
    traces = []
    for name, colour in colours(results).items():
        probability, hit = map(np.concatenate, zip(*map(top_guesses, evaluation.runs[name]), strict=True))
        if len(hit):
            said, happened = reliability(probability, hit).T.tolist()
            traces.append(_trace(name, colour, x=said, y=happened, mode="lines+markers"))
    diagonal = {"type": "line", "x0": 0, "y0": 0, "x1": 1, "y1": 1, "line": GUIDE, "layer": "below"}
    axes = (_share(title, range=[-0.02, 1.02]) for title in ("Probability of the top guess", "Hit rate"))
    return _figure(traces, *axes, shapes=[diagonal])


def _trace(name: str, colour: str, **options: Any) -> Figure:
    line = {"color": colour, "width": 1.5 if name in GREYS else 2.5}
    return {"name": _label(name), "marker": {"color": colour, "size": 7}, "line": line, **options}


def _label(name: str) -> str:
    """Plotly reads some tags in its labels, links among them."""
    return escape(name, quote=False)


def _axis(title: str, **options: Any) -> Figure:
    grid = {"gridcolor": "#eaecf0", "zerolinecolor": "#d0d5dd"}
    return {
        "title": {"text": title, "standoff": 8},
        "automargin": True,
        "fixedrange": True,
        **grid,
        **options,
    }


def _share(title: str, **options: Any) -> Figure:
    return _axis(title, tickformat=".0%", hoverformat=".1%", **options)


def _figure(traces: list[Figure], across: Figure, down: Figure, **options: Any) -> Figure:
    layout = {
        "height": 340 + 8 * len(traces),
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#344054"},
        "legend": LEGEND,
        "showlegend": True,
    }
    return {"data": traces, "layout": layout | {"xaxis": across, "yaxis": down} | options}
