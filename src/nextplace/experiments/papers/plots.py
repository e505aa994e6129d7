"""The papers' figures and tables as one self-contained page."""

from collections.abc import Iterator
from html import escape

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs
from plotly.subplots import make_subplots

from nextplace.experiments.papers.findings import SWEEP_CUTOFFS, DataSet, measure, title
from nextplace.experiments.papers.plans import ABLATION, COMPARISON, SWEPT, Plan
from nextplace.experiments.papers.reproduce import Reproduction
from nextplace.report.charts import PALETTE, colours

HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:">
<style>
  body { max-width: 1120px; margin: 32px auto; padding: 0 16px; font: 15px/1.5 system-ui, sans-serif; }
  h2 { margin-top: 32px; font-size: 18px; }
  p { color: #475467; }
  table { display: block; overflow-x: auto; border-collapse: collapse; font-variant-numeric: tabular-nums; }
  th, td { padding: 6px 10px; border-bottom: 1px solid #eaecf0; text-align: right; white-space: nowrap; }
  :is(th, td):first-child { padding-left: 0; text-align: left; }
</style>"""


def page(result: Reproduction) -> str:
    name = escape(result.plan.title)
    parts = [HEAD, f"<title>{name} · nextplace</title><script>{get_plotlyjs()}</script><h1>{name}</h1>"]
    figures = {
        heading: figure for data in result.data_sets for heading, figure in _figures(result.plan, data)
    }
    for heading, frame, note in result.tables():
        table = frame.reset_index().to_html(index=False, border=0)
        parts.append(f"<h2>{escape(heading)}</h2>{table}<p>{escape(note)}</p>")
        if figure := figures.get(heading):
            figure.update_layout(
                template="plotly_white", height=360, margin={"l": 10, "r": 10, "t": 30, "b": 10}
            )
            parts.append(
                figure.to_html(full_html=False, include_plotlyjs=False, config={"displaylogo": False})
            )
    return "\n".join(parts)


def _figures(plan: Plan, data: DataSet) -> Iterator[tuple[str, go.Figure]]:
    for experiment in (COMPARISON, ABLATION):
        figure, finished = go.Figure(), data.finished(experiment)
        for label, colour in colours(finished).items():
            bars = {title(metric): measure(finished[label].rank, metric) for metric in plan.metrics}
            if plan.model == "eagru":
                bars |= {
                    f"all places: Acc@{k}": measure(finished[label].open_rank, f"acc@{k}") for k in (1, 10)
                }
            figure.add_bar(name=label, x=list(bars), y=list(bars.values()), marker_color=colour)
        yield f"{experiment.capitalize()} on {data.name}", figure
    for setting in SWEPT:
        figure = make_subplots(cols=2, subplot_titles=["Acc@k", "NDCG@k"])
        for colour, (value, answers) in zip(PALETTE, data.sweep(setting, "mactp").items(), strict=False):
            for column, kind in enumerate(("acc", "ndcg"), 1):
                if answers:
                    heights = [measure(answers.rank, f"{kind}@{k}") for k in SWEEP_CUTOFFS]
                    legend = {"name": f"{setting}={value}", "legendgroup": value, "showlegend": column == 1}
                    figure.add_scatter(
                        x=SWEEP_CUTOFFS, y=heights, line_color=colour, row=1, col=column, **legend
                    )
        yield f"Sweep of {setting} on {data.name}", figure.update_xaxes(title="k")
