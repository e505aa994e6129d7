"""A backtest's page. To add a section, write a function that yields it, and list that in `SECTIONS`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from nextplace.evaluation import Evaluation, display, forecast_display
from nextplace.evaluation.display import HEADLINES, LABELS, Summary
from nextplace.evaluation.intervals import LEAST_USERS, Difference
from nextplace.evaluation.setup import listed
from nextplace.evaluation.summary import VS_COUNTING, top_guesses
from nextplace.evaluation.tasks import NEXT
from nextplace.models import COUNTING
from nextplace.models.metrics import DEPTH, accuracy_curve, reliability
from nextplace.report import charts, forecasts
from nextplace.report.page import Card, Page, Section
from nextplace.report.standing import standing

QUESTIONS = {
    NEXT: "Where does each person go next?",
    "horizon": "Which places will each person visit within the window?",
    "when": "When does each person next check in?",
    "footfall": "How many visits will each place get?",
}


def backtest_page(evaluation: Evaluation, title: str, source: str) -> Page:
    summary = evaluation.to_dict()
    if summary["task"] == NEXT:
        for each in display.protocols(summary):
            each["results"] = dict(sorted(each["results"].items(), key=lambda item: -item[1]["mrr"]))
        cases, parts = display.task(summary), list(SECTIONS)
    else:
        cases, parts = forecast_display.task(summary), [*forecasts.SECTIONS, _provenance]
    seeds = sorted({run.seed for runs in evaluation.runs.values() for run in runs if run.seed is not None})
    facts = {
        "Question": QUESTIONS[summary["task"]],
        "Input": source or evaluation.setup.files or "A log in memory",
        "Cases": cases,
        "Settings": listed(evaluation.setup.given) or "The defaults",
        "Seeds": ", ".join(map(str, seeds)) or "None",
    }
    # An error's text may quote a user or a place, so it stays out of this page.
    partly = " with some seeds, and its figures are from the others"
    failed = [f"{name} failed{partly * (name in summary['results'])}." for name in summary["failures"]]
    sections = [section for part in parts for section in part(evaluation, summary)]
    return Page(title, facts, [*summary["notes"], *failed], sections)


def _upshots(evaluation: Evaluation, summary: Summary) -> Iterator[Section]:
    for each, part in ((evaluation, summary), (evaluation.anytime, summary["anytime"])):
        if each and (leader := display.leader(part)):
            text = f"{display.use(part)} {'' if leader in COUNTING else display.verdict(part)}"
            cards = [_card(leader, part["results"][leader], metric) for metric in HEADLINES]
            yield Section(f"Result under {part['protocol']}", text.strip(), standing(each), cards)


def _card(name: str, result: Mapping[str, Any], metric: str) -> Card:
    remarks = []
    if (gain := result[VS_COUNTING].get(metric)) and gain["model"] != name:
        remarks.append(f"{gain['difference']:+.3f} against {gain['model']}")
        if gain["interval"]:
            remarks.append("95% interval: {:+.3f} to {:+.3f}".format(*gain["interval"]))
    return Card(f"{LABELS[metric]} of {name}", f"{result[metric]:.3f}", remarks)


def _comparison(evaluation: Evaluation, summary: Summary) -> Iterator[Section]:
    text = (
        "Every model answered the same cases; the best MRR comes first. Acc@k is how often the true place "
        "is among the first k, and MRR is the mean of 1 / its rank."
    )
    if any(result["std"] for result in summary["results"].values()):
        text += " ± is the standard deviation over seeds."
    yield Section(f"Comparison under {summary['protocol']}", text, tables=[display.comparison(summary)])


def _differences(evaluation: Evaluation, summary: Summary) -> Iterator[Section]:
    def chart(metric: str) -> charts.Chart:
        gaps = {
            name: Difference(gap["difference"], gap["interval"])
            for name, result in summary["results"].items()
            if (gap := result[VS_COUNTING].get(metric)) and gap["model"] != name
        }
        return charts.intervals(f"difference-{metric}", f"Difference in {LABELS[metric]}", gaps)

    text = "For each metric, that is the counting model which scores highest on these cases. " + (
        "Bars are 95% intervals from resampling users. Where one crosses zero, the difference may be chance."
        if summary["users"] >= LEAST_USERS
        else f"Fewer than {LEAST_USERS} users give no interval."
    )
    drawn = [chart(metric) for metric in HEADLINES]
    yield Section(
        "Difference from the best counting model", text, charts=drawn, tables=[display.leads(summary)]
    )
    text = "favourites ranks a user's own places by visits."
    yield Section("Difference from favourites", text, tables=[display.differences(summary)])


def _curves(evaluation: Evaluation, summary: Summary) -> Iterator[Section]:
    curves, bins = dict[str, charts.Points](), dict[str, charts.Points]()
    for name in summary["results"]:
        runs = evaluation.runs[name]
        curves[name] = range(1, DEPTH + 1), accuracy_curve(np.stack([run.rank for run in runs])).tolist()
        probability, hit = map(np.concatenate, zip(*map(top_guesses, runs), strict=True))
        if len(hit):
            bins[name] = reliability(probability, hit).T.tolist()
    across = charts.axis("k", type="log", tickvals=[1, 2, 5, 10, 20, 50, 100])
    up = charts.axis(rangemode="tozero", **charts.SHARE)
    drawn = [charts.lines("curves", "Acc@k", curves, across, up, marked=False)]
    text = "Acc@k is how often a list of k places holds the true one. "
    if evaluation.split.is_open:
        text += (
            "Calibration has ten equal-sized bins of top guesses. Below the diagonal, a model is too sure."
        )
        axes = "Probability of the top guess", "Hit rate"
        drawn.append(charts.calibration("calibration", "Calibration", bins, *axes, **charts.SHARE))
    else:
        text += (
            "Calibration is not measured: probabilities are over all places, and these cases rank only some."
        )
    yield Section("Longer lists, and calibration", text, charts=drawn)


def _slices(evaluation: Evaluation, summary: Summary) -> Iterator[Section]:
    def chart(metric: str) -> charts.Chart:
        shares = {
            name: {kind: part[metric] for kind, part in result["slices"].items()}
            for name, result in summary["results"].items()
        }
        return charts.bars(f"slices-{metric}", LABELS[metric], shares)

    text = (
        "The true place is the user's last one (repeat), another of their own (revisit) or new to them "
        "(first visit), or they have no history (new user). The table gives Acc@1 / Acc@10."
    )
    yield Section("Slices", text, charts=[chart("acc@1"), chart("acc@10")], tables=[display.slices(summary)])


def _anytime(evaluation: Evaluation, summary: Summary) -> Iterator[Section]:
    if beside := summary["anytime"]:
        text = " ".join([display.task(beside), *(n for n in beside["notes"] if n not in summary["notes"])])
        tables = [display.comparison(beside), display.leads(beside)]
        yield Section("The same fits under anytime", text, tables=tables)
    for part in display.protocols(summary):
        if part["protocol"] == "anytime":
            text = (
                "Under anytime. The table gives MRR / the top guess's mean probability / its hit rate. "
                "The last two should agree."
            )
            yield Section("Time since the last check-in", text, tables=[display.silences(part)])


def _provenance(evaluation: Evaluation, summary: Summary) -> Iterator[Section]:
    counts = summary["checkins"] | {f"left out: {why}": rows for why, rows in summary["removed"].items()}
    text = (
        "Any weights come from the first two parts. This page holds none of the log's users, places or times."
    )
    yield Section("Check-ins used", text, facts={part: f"{rows:,}" for part, rows in counts.items()})
    settings = {name: listed(values) for name, values in evaluation.setup.settings.items()}
    if settings:
        yield Section("Every setting", facts=settings)


SECTIONS = (_upshots, _comparison, _differences, _curves, _slices, _anytime, _provenance)
