"""How the reports look in a real browser: on a desktop, on a phone and on paper."""

import re
import zlib
from contextlib import ExitStack
from functools import cache

import numpy as np
import pytest
from browsers import DESKTOP, PHONE, browsing
from logs import friends, wandering

import nextplace
from nextplace.evaluation.tasks import TASKS
from nextplace.experiments.papers import fits
from nextplace.experiments.papers.page import reproduction_page
from nextplace.report.backtest import backtest_page
from nextplace.report.page import render

LOG = nextplace.read(wandering(users=30, rows=1500), friends=friends(30))
A4_LESS_MARGINS = (210 - 2 * 14) / 25.4 * 96  # pixels

FAULTS = """() => {
  const faults = [];
  const check = (selector, container) => {
    for (const each of document.querySelectorAll(selector)) {
      const inner = each.getBoundingClientRect(), outer = each.closest(container).getBoundingClientRect();
      if (inner.width && (inner.left < outer.left - 1 || inner.right > outer.right + 1))
        faults.push(`${selector} is wider than ${container}: ${each.textContent.slice(0, 60)}`);
    }
  };
  check("table, .legend button, figure, dd, .cards > div", "section, header");
  check("td, th", "section");
  check(".main-svg", "figure");
  check(".chart text", "figure");
  for (const each of document.querySelectorAll("html, section, .table, td, tbody th"))
    if (each.scrollWidth > each.clientWidth + 1) faults.push(`overflows: ${each.textContent.slice(0, 60)}`);
  for (const chart of document.querySelectorAll(".chart")) {
    const plot = chart.querySelector(".nsewdrag")?.getBoundingClientRect().width;
    if (!(plot >= 220)) faults.push(`${chart.id} has a plot of ${plot} px`);
  }
  return faults;
}"""

COLOURS = """() => {
  const pairs = [];
  for (const chart of document.querySelectorAll(".chart"))
    chart.querySelectorAll(".trace").forEach((trace, at) => {
      const point = trace.querySelector("path.point, .point path");
      const colour = point ? point.style.fill : trace.querySelector(".js-line").style.stroke;
      pairs.push([chart.data[at].legendgroup, colour]);
    });
  for (const dot of document.querySelectorAll("i"))
    pairs.push([dot.parentNode.textContent, dot.style.backgroundColor]);
  return pairs;
}"""


class Recent:
    name = "gradient_boosted_recency_model_v2_1_with_every_feature_switched_on"

    def predict(self, question):
        return question.places[::-1]


def canned(split, fit):
    """Random ranks. `deepmove` fails on one data set, which must not shift the others' colours."""
    if fit.model == "deepmove" and len(split.checkins) < 1200:
        raise MemoryError
    rank = np.random.default_rng(zlib.crc32(repr(fit).encode())).geometric(0.2, (2, len(split.cases)))
    return fits.FitRanks(*rank, 1234.0)


def report_of(kind):
    if kind == "backtest":
        return backtest_page(
            nextplace.evaluate(LOG, [Recent, "markov"], seeds=2), "Backtest", "a" * 90 + ".csv"
        )
    if kind in TASKS:
        return backtest_page(
            nextplace.evaluate(LOG, task=kind, models=[] if kind == "footfall" else "fading"), "Backtest", ""
        )
    data = {"foursquare-nyc": LOG} | ({"x" * 70: wandering(users=25, rows=1100)} if kind == "mactp" else {})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fits, "run", canned)
        settings = {"min_user_places": 1} if kind == "mactp" else {}
        return reproduction_page(nextplace.reproduce(kind, data, settings=settings, seeds=3))


@pytest.fixture(scope="module")
def opened(browser, tmp_path_factory):
    """Each kind of report, made and opened once."""
    with ExitStack() as stack:

        @cache
        def open_report(kind):
            path = tmp_path_factory.mktemp(kind) / "report.html"
            path.write_text(render(report_of(kind)), "utf-8")
            page, _ = stack.enter_context(browsing(browser, path.as_uri(), viewport=PHONE))
            page.goto(path.as_uri())
            return page

        yield open_report


@pytest.fixture(params=["backtest", "when", "footfall", "mactp", "eagru"])
def page(opened, request):
    return opened(request.param)


def resize(page, viewport):
    page.set_viewport_size(viewport)
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def test_nothing_is_wider_than_its_container_on_a_phone_or_a_desktop(page):
    for viewport in (PHONE, DESKTOP):
        resize(page, viewport)
        assert page.evaluate(FAULTS) == []
    assert page.locator(".stacked").count() == 0


def test_it_prints_whole_on_a4(page):
    """Measured as the browser begins to print, since no script can run once it lays out the pages."""
    resize(page, DESKTOP)
    page.evaluate(
        f"""addEventListener("beforeprint", () => window.printed = {{
          faults: ({FAULTS})(),
          width: document.querySelector("main").offsetWidth,
          stacked: document.querySelectorAll(".stacked").length,
        }})"""
    )
    before = page.locator("main").bounding_box()
    page.pdf(format="A4")
    printed = page.evaluate("window.printed")
    assert (printed["faults"], printed["stacked"]) == ([], 0) and printed["width"] <= A4_LESS_MARGINS
    assert page.locator("main").bounding_box() == before


def test_a_model_keeps_one_colour_and_no_chart_has_a_toolbar(page):
    pairs = set(map(tuple, page.evaluate(COLOURS)))
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values()))
    assert set(dict(pairs)) >= set(page.locator(".legend button").all_inner_texts()) != set()
    assert page.locator(".modebar-btn").count() == 0


def test_it_follows_the_readers_dark_mode(opened):
    def brightness(selector, style):
        colour = page.locator(selector).first.evaluate(f"each => getComputedStyle(each).{style}")
        return np.mean([int(part) for part in re.findall(r"\d+", colour)[:3]])

    page = opened("backtest")
    for scheme, sign in (("dark", 1), ("light", -1)):
        page.emulate_media(color_scheme=scheme)
        for text in (
            ("td", "color"),
            (".xtick text", "fill"),
            (".annotation text", "fill"),
            (".xtitle", "fill"),
        ):
            assert sign * (brightness(*text) - brightness("section", "backgroundColor")) > 120


def test_ablations_show_their_intervals(opened):
    section = opened("eagru").locator("section", has_text="Ablation on")
    widths = section.locator(".xerror").evaluate_all("all => all.map((each) => each.getBBox().width)")
    variants = section.locator("tbody tr").count() - 1  # the first row is the full model
    assert len(widths) == section.locator(".chart").count() * variants and min(widths) > 10


def test_on_a_phone_a_sweeps_rows_name_their_setting_and_figures_stand_in_line(opened):
    page = opened("mactp")
    resize(page, PHONE)
    row = page.locator("section", has_text="Sweep of hour_gap").locator("tbody tr").first
    assert "hour_gap" in row.locator("th").evaluate("each => getComputedStyle(each, '::before').content")
    cases, under_a_long_heading = (each.bounding_box() for each in row.locator("td > span").all()[:2])
    assert cases["y"] == under_a_long_heading["y"]


def test_a_forecast_names_its_question_and_rare_events_fill_their_chart(opened):
    page = opened("when")
    assert page.locator("dd").first.inner_text() == "When does each person next check in?"
    within_an_hour = page.locator("#calibration-0")
    largest = within_an_hour.evaluate("chart => Math.max(...chart.data.flatMap(({ x, y }) => [...x, ...y]))")
    assert within_an_hour.evaluate("chart => chart.layout.xaxis.range[1]") < 1.2 * largest < 1
