"""The papers' tables, with their charts, as a report."""

from collections.abc import Iterator

from nextplace.experiments.papers.findings import SWEEP_CUTOFFS, DataSet, Measure
from nextplace.experiments.papers.plans import ABLATION, COMPARISON, SWEPT
from nextplace.experiments.papers.result import EVERY_SETTING, Reproduction
from nextplace.experiments.papers.tables import heading
from nextplace.report import charts
from nextplace.report.charts import Chart
from nextplace.report.page import Page, Section


def reproduction_page(result: Reproduction) -> Page:
    drawn = {
        heading(experiment, data): [
            chart._replace(id=f"{number}-{experiment}-{chart.id}") for chart in found if chart.traces
        ]
        for number, data in enumerate(result.data_sets)
        for experiment, found in _charts(data)
    }
    sections = [
        Section(title, note, charts=drawn.get(title, ()), tables=[frame])
        for title, frame, note in result.tables()
    ]
    sections.append(Section(EVERY_SETTING, facts=result.every_setting))
    return Page(result.plan.title, result.facts, result.omissions, sections)


def _charts(data: DataSet) -> Iterator[tuple[str, list[Chart]]]:
    yield COMPARISON, list(_comparison(data))
    yield (
        ABLATION,
        [
            charts.intervals(str(number), f"{measure.title}, difference from {data.plan.model}", gaps)
            for number, (measure, gaps) in enumerate(data.ablated.items())
        ],
    )
    for setting in SWEPT:
        yield setting, [_sweep(data, setting, "acc", "Acc@k"), _sweep(data, setting, "ndcg", "NDCG@k")]


def _comparison(data: DataSet) -> Iterator[Chart]:
    """A chart for each kind of figure: Acc and NDCG, or among sampled places and among all."""
    kinds: dict[str, list[Measure]] = {}
    at_k = [measure for measure in data.measures if measure.metric != "mrr"]
    for measure in sorted(at_k, key=lambda each: each.cutoff):
        kinds.setdefault(measure.title.partition("@")[0], []).append(measure)
    for number, (kind, measures) in enumerate(kinds.items()):
        shares = {
            label: {Measure(each.metric).title: finding.mean(each) for each in measures}
            for label, finding in data.of(COMPARISON).items()
            if finding.fits
        }
        yield charts.bars(str(number), f"{kind}@k", shares)


def _sweep(data: DataSet, setting: str, kind: str, title: str) -> Chart:
    points = {
        f"{setting}={value}": (SWEEP_CUTOFFS, [Measure(f"{kind}@{k}").of(fits[0]) for k in SWEEP_CUTOFFS])
        for value, finding in data.sweep(setting, "mactp").items()
        if (fits := finding.fits)
    }
    return charts.lines(
        kind, title, points, charts.axis("k", tickvals=SWEEP_CUTOFFS), charts.axis(**charts.SHARE)
    )
