"""The map and the OpenAPI page, in a real browser."""

import re
import sys
from contextlib import ExitStack, contextmanager
from itertools import combinations
from math import dist

import httpx
import numpy as np
import pandas as pd
import pytest
from browsers import DESKTOP, PHONE, browsing
from logs import frame
from playwright.sync_api import expect
from saved import EARLY, LATE, as_json, fitted, saved, serving

import nextplace

TOKEN = "a-token-only-for-tests"
MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
LONG_ID, LONG_WORD = "4e7741b845ddd4324086eaac", "W" * 120
TILES = "https://tile.openstreetmap.org/"
TILE = '<svg xmlns="http://www.w3.org/2000/svg" width="256" height="256"/>'


def habits(user, places, **columns):
    """Visits in which each place comes less often than the one before."""
    counts = np.arange(len(places), 0, -1)
    rows = frame(0, np.repeat(places, counts), 200 + np.linspace(0, 9, counts.sum())).assign(user=user)
    return rows.assign(**{name: np.repeat(values, counts) for name, values in columns.items()})


ROWS = pd.concat(
    [
        EARLY.assign(name="Place " + EARLY.place),
        habits("piled", range(30, 40), lat=[48.25] * 10, lon=[16.3] * 10),
        habits("cornered", range(40, 50), lat=[48.1, 48.3] * 5, lon=[16.1, 16.1, 16.7, 16.7, 16.1] * 2),
        habits("lost", [1, 2, 50], lat=[48.2027, 48.2054, np.nan], lon=[16.37, 16.37, np.nan]),
        habits(MARKUP, [51, 52]).assign(name=MARKUP, category=MARKUP),
        habits(LONG_WORD, [53]).assign(name=LONG_WORD, category=LONG_WORD),
        habits("rider", [54]).assign(place=LONG_ID, category="Subway Station"),
        habits("1", [3]),
        habits("10", [3, 4, 5]),
    ],
    ignore_index=True,
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("map"), ROWS, "fading")


@pytest.fixture(scope="module")
def predictor(model):
    return nextplace.load(model)


@pytest.fixture(scope="module")
def address(model):
    with serving(model, "--token", TOKEN) as (address, _):
        yield address


@pytest.fixture
def open_map(browser, address):
    """Opens the map with its token. The test fails if the page tries to reach another site."""

    @contextmanager
    def opened(path, **options):
        with browsing(browser, address, **options) as (page, outside):
            page.goto(f"{address}{path}")
            yield page
        assert outside == []

    with ExitStack() as stack:

        def open_map(path=f"/#token={TOKEN}", **options):
            page = stack.enter_context(opened(path, **options))
            if "#token" in path:
                expect(page.locator(".bubble")).to_have_count(10)
            return page

        yield open_map


def ask_about(page, user):
    page.get_by_label("User", exact=True).fill(user)
    page.get_by_label("User", exact=True).press("Enter")
    expect(page.get_by_role("status")).to_contain_text(f"User {user} ")


def find_place(page, text):
    page.get_by_role("radio", name="Place").check()
    page.get_by_label("Name, category or id").fill(text)
    page.get_by_label("Name, category or id").press("Enter")


def expect_chances(page, section, chances):
    """As the page words them."""
    words = [
        "<0.1%" if each < 0.001 else ">99%" if each >= 0.995 else f"{each:.{int(each < 0.0995)}%}"
        for each in chances
    ]
    expect(page.locator(section)).to_have_text(words)


def middle(box):
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_persons_answers_are_the_librarys(open_map, predictor):
    page = open_map()
    ask_about(page, "u2")
    expected = predictor.predict("u2")
    expect(page.locator("#predictions .name")).to_have_text(list(expected.name.fillna(expected.category)))
    expect(page.locator("path.visit")).to_have_count(EARLY.place[EARLY.user == "u2"].nunique())
    widths = [each.bounding_box()["width"] for each in page.locator(".bubble").all()]
    assert widths == sorted(widths, reverse=True) and widths[0] > widths[-1]

    page.get_by_label("As of").select_option("A time…")
    page.get_by_label("Local time of the question").fill("2024-03-08T09:00")
    page.locator("#visit").select_option("Within 7 days")
    asked = {"user": "u2", "as_of": "2024-03-08 09:00"}
    expect_chances(page, "#predictions .value", predictor.predict(**asked, horizon="7d").probability)
    wait = predictor.when(**asked).iloc[0]
    expect_chances(page, ".chances b", [wait.within_hour, wait.within_day, wait.within_week])
    expect(page.locator("#when h2")).to_contain_text(f"{wait['median']:%b %Y, %H:%M}")
    before = (EARLY.user == "u2") & (EARLY.time < "2024-03-08 08:00Z")
    expect(page.locator("#visits h2")).to_contain_text(f"of {before.sum()} check-ins")

    page.locator("#visit").select_option("At a time…")
    page.get_by_label("Local time of the visit").fill("2024-03-09T18:30")
    expect(page.locator("#predictions h2")).to_contain_text("9 Mar 2024, 18:30")
    expect_chances(page, "#predictions .value", predictor.predict(**asked, at="2024-03-09 18:30").probability)


def test_a_place_is_found_by_keyboard_and_leads_to_its_visitors(open_map, predictor):
    page = open_map()
    page.get_by_role("radio", name="Person").press("ArrowRight")
    page.keyboard.press("Tab")
    page.keyboard.type("place p3")
    expect(page.get_by_role("listbox").get_by_role("option").first).to_contain_text("Place p3 ")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Place p3 ")
    audience, days = predictor.audience("p3", horizon="7d", n=10), predictor.footfall("7d", place="p3")
    expect(page.locator("#audience .name")).to_have_text(list(audience.user))
    expect_chances(page, "#audience .value", audience.probability)
    heights = page.locator(".mean").evaluate_all("all => all.map(each => parseFloat(each.style.height))")
    assert np.array(heights) / max(heights) == pytest.approx(days.visits / days.visits.max(), abs=1e-3)
    page.get_by_role("slider").press("End")
    assert days.start.iloc[-1].strftime("%d %b") in page.get_by_role("slider").get_attribute("aria-valuetext")

    page.locator("#audience .name").first.press("Enter")
    expect(page.get_by_role("status")).to_contain_text(f"User {audience.user[0]} ")
    page.go_back()
    expect(page.get_by_role("status")).to_contain_text("Place p3 ")
    find_place(page, "nowhere")
    expect(page.locator("#error")).to_contain_text("No place has “nowhere”")


def click_the_dot_at(page, lat, lon):
    """A little off its middle, as a finger would."""
    leaflet = page.evaluate_handle("import('./static/map/frame.js').then(module => module.map)")
    drawn = "([map, at]) => Object.values(map._layers).some(dot => dot._radius && dot.getLatLng().equals(at))"
    page.wait_for_function(drawn, arg=[leaflet, [lat, lon]])
    point = leaflet.evaluate("(map, at) => map.latLngToContainerPoint(at)", [lat, lon])
    page.locator("#map").click(position={"x": point["x"] + 4, "y": point["y"]})


def test_a_click_finds_each_place_at_a_position(open_map):
    page = open_map()
    ask_about(page, "cornered")
    click_the_dot_at(page, 48.25, 16.3)
    expect(page.locator(".popup")).to_have_count(10)
    page.locator(".popup", has_text="p37").get_by_role("button").click()
    expect(page.get_by_role("status")).to_contain_text("p37")
    expect(page.locator("#audience .name").first).to_have_text("piled")

    find_place(page, "Place p3")
    expect(page.get_by_role("status")).to_contain_text("Place p3 ")
    click_the_dot_at(page, 48.2108, 16.37)
    expect(page.get_by_role("status")).to_contain_text("Place p4 ")


def test_the_citys_hours_are_the_sum_of_its_places(open_map, predictor):
    page = open_map()
    page.get_by_role("radio", name="City").check()
    hours = predictor.footfall("24h", every="1h")
    expect(page.locator("#footfall h2")).to_contain_text(f"{hours.visits.sum():.0f} visits in 24 hours")
    page.locator(".columns span").first.click()
    expect(page.locator("#busiest h2")).to_contain_text(f"{hours.start[0]:%H:%M}")
    best = hours[hours.start == hours.start[0]].nlargest(1, "visits")
    expect(page.locator("#busiest .name").first).to_have_text(best.name.fillna(best.category).iloc[0])

    page.get_by_label("Only the area on the map").check()
    expect(page.get_by_role("status")).to_contain_text("The area on the map")
    with page.expect_request(re.compile(r"/city\?south=")):
        page.get_by_role("button", name="Zoom in").click()


TOPMOST = """bubble => {
    const { x, y, width } = bubble.getBoundingClientRect();
    return [[0.5, 0.5], [0.1, 0.5], [0.9, 0.5], [0.5, 0.1], [0.5, 0.9]].every(
        ([across, down]) => bubble.contains(document.elementFromPoint(x + across * width, y + down * width)));
}"""


def check_that_nothing_covers_a_bubble(page):
    page.locator("#map").scroll_into_view_if_needed()
    page.mouse.move(0, 0)
    bubbles = page.locator(".bubble").all()
    assert [each.evaluate(TOPMOST) for each in bubbles] == [True] * 10
    for a, b in combinations([each.bounding_box() for each in bubbles], 2):
        assert dist(middle(a), middle(b)) >= (a["width"] + b["width"]) / 2
    layers = [int(each.evaluate("each => each.style.zIndex")) for each in bubbles]
    assert layers == sorted(layers, reverse=True)
    # Wherever the map is dragged, a control can cover a bubble only if it lies over the map.
    edge = page.locator("#map").bounding_box()
    for control in page.locator("#stage :is(button, a, #legend, .leaflet-control-scale):visible").all():
        assert control.bounding_box()["y"] >= edge["y"] + edge["height"]


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_no_control_and_no_worse_rank_covers_a_prediction(open_map, viewport):
    page = open_map(viewport=viewport)
    for user in ("cornered", "piled"):
        ask_about(page, user)
        check_that_nothing_covers_a_bubble(page)
    page.locator(".bubble").last.click()
    expect(page.locator(".popup")).to_contain_text(page.locator("#predictions small").last.inner_text())


TOO_WIDE = """() => [...document.querySelectorAll("body *:not(#map *, option)")]
    .filter(each => each.checkVisibility() && getComputedStyle(each.parentElement).overflowX !== "hidden")
    .filter(each => {
        const [own, parent] = [each, each.parentElement].map(each => each.getBoundingClientRect());
        const container = each.matches(".matches") ? document.body.getBoundingClientRect() : parent;
        return own.width > 0 && (own.left < container.left - 1 || own.right > container.right + 1);
    })
    .map(each => each.outerHTML.slice(0, 80))"""


def test_nothing_is_wider_than_its_container_on_a_phone(open_map):
    page = open_map(viewport={"width": 320, "height": 640})

    def check():
        assert page.evaluate(TOO_WIDE) == [] and page.evaluate("document.documentElement.scrollWidth") <= 320

    page.get_by_label("As of").select_option("A time…")
    ask_about(page, LONG_WORD)
    check()
    find_place(page, LONG_WORD)
    page.get_by_label("Window").select_option("30 days")
    expect(page.locator(".mean")).to_have_count(30)
    page.get_by_label("Name, category or id").fill("WW")
    expect(page.get_by_role("listbox")).to_be_visible()
    check()
    find_place(page, LONG_WORD + "X")
    expect(page.locator("#error")).to_be_in_viewport()
    check()
    page.get_by_role("radio", name="City").check()
    expect(page.locator(".mean")).to_have_count(24)
    check()


def test_rows_lead_with_a_category_and_say_what_has_no_position(open_map):
    page = open_map(viewport=PHONE)
    ask_about(page, "rider")
    name = page.locator("#predictions .name").first
    expect(name).to_have_text("Subway Station")
    assert name.evaluate("each => each.scrollWidth <= each.clientWidth")
    expect(page.locator(".last, .again")).to_have_count(1)

    ask_about(page, "lost")
    expect(page.locator(".notice")).to_contain_text("The last visit has no position")
    expect(page.locator(".last, .again, .arc")).to_have_count(0)
    expect(page.locator("#predictions li", has_text="it has no position")).to_contain_text("p50")
    expect(page.locator(".bubble")).to_have_count(9)


def test_markup_stays_text(open_map):
    page = open_map()
    ask_about(page, MARKUP)
    page.get_by_role("button", name="Show number 1 on").click()
    for shown in (".popup", ".label", "#predictions .name", "#visits .name"):
        expect(page.locator(shown).first).to_contain_text(MARKUP)
    page.get_by_role("button", name="Visitors and footfall").click()
    expect(page.locator("#audience .name").first).to_have_text(MARKUP)
    page.get_by_label("Name, category or id").fill("<script>")
    expect(page.get_by_role("listbox")).to_contain_text(MARKUP)
    assert page.locator("body script, img[src=x]").count() == 0 and page.evaluate("window.ran") is None


def test_waiting_shows_and_a_late_answer_is_dropped(open_map):
    page, held = open_map(), []
    page.route("**/predict", lambda route: held.append(route), times=1)
    page.get_by_label("User", exact=True).fill("1")
    first = page.get_by_role("listbox").get_by_role("option").first
    expect(first).to_have_text("1 1 check-in")
    with page.expect_request("**/predict"):
        first.click()
    expect(page.get_by_role("status")).to_have_text("Predicting…")
    expect(page.locator(".bubble, #predictions")).to_have_count(0)
    ask_about(page, "rider")
    with page.expect_request_finished():
        held[0].continue_()
    page.evaluate("new Promise(done => setTimeout(done, 100))")
    expect(page.get_by_role("status")).to_contain_text("User rider ")


def test_errors_name_their_cause(open_map):
    page = open_map("/", viewport=PHONE)
    error = page.locator("#error")
    for typed, cause in [(f"“{TOKEN}”", "character “"), ("пароль", "character п"), ("x", "not the service")]:
        page.get_by_label("Token").fill(typed)
        page.get_by_role("button", name="Unlock").click()
        expect(error).to_contain_text(cause)
        expect(error).to_be_in_viewport(ratio=1)
    page.get_by_label("Token").fill(f" {TOKEN} ")
    page.get_by_role("button", name="Unlock").click()
    expect(page.locator(".bubble")).to_have_count(10)

    page.locator("#visit").select_option("At a time…")
    time = page.get_by_label("Local time of the visit")
    time.fill("20245-03-12T09:00")
    time.blur()
    expect(error).to_contain_text("the year must be")
    time.fill("")
    time.press_sequentially("03122024")
    page.get_by_role("button", name="Predict").click()
    expect(error).to_contain_text("with the hour")
    expect(page.locator(".bubble")).to_have_count(0)
    time.fill("2024-03-12T09:00")
    expect(page.locator(".bubble")).to_have_count(10)

    for reply, cause in [
        (lambda route: route.abort(), "does not answer"),
        (lambda route: route.fulfill(body="<html>Sign in"), "sign-in page"),
        (lambda route: route.continue_(headers={"authorization": "Bearer old"}), "token has changed"),
    ]:
        page.route("**/predict", reply, times=1)
        page.get_by_role("button", name="Predict").click()
        expect(error).to_contain_text(cause)
    expect(page.get_by_label("Token")).to_be_focused()
    expect(page.locator("#map")).to_be_hidden()


def test_a_mistyped_user_and_a_visit_before_now_are_told_under_the_form(open_map):
    page = open_map(viewport={"width": 390, "height": 600})
    error = page.locator("#error")
    ask_about(page, "nobody")
    expect(error).to_contain_text("Unknown user 'nobody'")
    expect(error).to_be_in_viewport(ratio=1)

    ask_about(page, "u2")
    page.get_by_label("As of").select_option("Now")
    page.locator("#visit").select_option("At a time…")
    expect(page.locator("#predictions h2")).to_contain_text(re.compile(r"\d\d:\d\d"))
    page.get_by_label("Local time of the visit").fill("2024-03-12T09:00")
    expect(error).to_contain_text("The visit cannot come before the question")


def test_streets_load_only_when_asked_and_a_failure_is_told(open_map, address):
    """A stand-in answers for the tile host within the browser, so no request leaves it."""
    page, asked, status = open_map(viewport=PHONE), [], 200

    def stand_in(route):
        asked.append(route.request)
        if status is None:
            return route.abort("internetdisconnected")
        return route.fulfill(status=status, content_type="image/svg+xml", body=TILE * (status == 200))

    page.route(f"{TILES}**", stand_in)
    ask_about(page, "cornered")
    page.locator(".bubble").first.click()
    assert asked == []
    page.get_by_role("button", name="Show streets").click()
    expect(page.locator(".leaflet-tile-loaded").first).to_be_visible()
    expect(page.get_by_role("link", name="OpenStreetMap")).to_be_visible()
    for request in asked:
        assert re.fullmatch(r"\d+/\d+/\d+\.png", request.url.removeprefix(TILES))
        assert request.headers["referer"] == f"{address}/" and "authorization" not in request.headers

    error = page.locator("#streets-error")
    for status, user in [(429, "piled"), (200, "rider"), (None, "u1")]:
        ask_about(page, user)
        expect(error).to_have_text(re.compile("^$" if status == 200 else "did not load from tile.openstreet"))
    check_that_nothing_covers_a_bubble(page)
    page.get_by_role("button", name="Hide streets").click()
    expect(error).to_be_hidden()
    asked.clear()
    ask_about(page, "cornered")
    assert asked == []


def test_it_follows_dark_mode(open_map):
    page = open_map()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        for part in ("body", "#map", "#streets", "#user", ".label"):
            colour = page.locator(part).first.evaluate("each => getComputedStyle(each).backgroundColor")
            assert (max(map(int, re.findall(r"\d+", colour))) < 80) == (scheme == "dark")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux serves with no token")
def test_the_page_follows_the_model_and_keeps_its_question(browser, tmp_path):
    model = saved(tmp_path, EARLY, "fading")
    with serving(model) as (address, _), browsing(browser, address) as (page, outside):
        page.clock.install()
        page.goto(address)
        ask_about(page, "u3")
        page.get_by_role("link", name="API reference").click()
        expect(page).to_have_url(f"{address}/docs")
        page.go_back()
        expect(page.get_by_role("status")).to_contain_text("User u3 ")
        assert page.url == f"{address}/"

        httpx.delete(f"{address}/users/u3", trust_env=False)
        arriving = as_json(LATE[LATE.user != "u3"][["user", "place", "time"]])  # more than were removed
        added = httpx.post(f"{address}/checkins", json=arriving, trust_env=False).json()["added"]
        assert added > (EARLY.user == "u3").sum()
        page.clock.fast_forward(10_000)
        expect(page.locator("#model")).to_contain_text(f"{(EARLY.user != 'u3').sum() + added} check-ins")
        expect(page.locator("#error")).to_contain_text("Unknown user 'u3'")
        page.get_by_label("User", exact=True).fill("u")
        expect(page.get_by_role("listbox").get_by_role("option")).to_have_count(EARLY.user.nunique() - 1)

        fitted(EARLY.drop(columns=["lat", "lon"]), "markov").save(tmp_path / "other.model")
        (tmp_path / "other.model").replace(model)
        page.clock.fast_forward(10_000)
        expect(page.locator("#model")).to_contain_text("markov")
        expect(page.locator("#predictions li")).to_have_count(10)
        expect(page.locator("#map")).to_be_hidden()
        expect(page.get_by_role("radio")).to_have_count(0)
        assert outside == []
