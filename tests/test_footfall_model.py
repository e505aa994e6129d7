"""The footfall model, on logs whose true rates are known."""

from dataclasses import replace

import numpy as np
import pytest
from logs import START, frame

import nextplace
from nextplace.log import Log
from nextplace.models.footfall import Footfall
from nextplace.util.units import DAY, HOUR, WEEK

MIDNIGHT = int(START.timestamp()) - 9 * HOUR  # local, before a Monday
DAYS = 84
NOW = MIDNIGHT + DAYS * DAY


def log_of(rates, seed=0, **columns):
    """Poisson visits by 50 people, at rates by [place, local hour since MIDNIGHT]."""
    random = np.random.default_rng(seed)
    counts = random.poisson(rates)
    place, hour = (np.repeat(each.ravel(), counts.ravel()) for each in np.indices(counts.shape))
    hours = hour - 9 + random.uniform(0, 0.999, len(hour))
    return Log(nextplace.read(frame(random.integers(50, size=len(hour)), place, hours, **columns)))


def codes(log, *numbers):
    return log.catalogue.ids.find([f"p{number}" for number in numbers])


def steady(*daily, days=DAYS):
    return np.repeat(np.array(daily, float)[:, None] / 24, days * 24, axis=1)


@pytest.fixture(scope="module")
def town():
    """An office with 40 visits on a weekday morning, and a bar with 60 on a Saturday night."""
    day, hour = np.divmod(np.arange((DAYS + 7) * 24) % 168, 24)
    return log_of([20 * ((day < 5) & (hour // 2 == 4)), 30 * ((day == 5) & (hour >= 22)), 1 + 0 * day])


def test_each_place_keeps_its_own_days_and_hours(town):
    office, bar = Footfall(town, NOW, WEEK).of(codes(town, 0, 1)).visits
    np.testing.assert_allclose(office, [40] * 5 + [0] * 2, atol=8)
    np.testing.assert_allclose(bar, [0] * 5 + [60, 0], atol=9)
    office, bar = Footfall(town, NOW, WEEK, HOUR).of(codes(town, 0, 1)).visits.reshape(2, 7, 24)
    assert office[:, 8:10].sum() > 0.97 * office.sum() and bar[5, 22:].sum() > 0.85 * bar.sum()


def test_a_day_on_which_the_whole_log_is_closed_expects_next_to_nobody():
    day, hour = np.divmod(np.arange(DAYS * 24) % 168, 24)
    shop = log_of([3 * ((day < 6) & (hour >= 9) & (hour < 18))])
    *open_days, sunday = Footfall(shop, NOW, WEEK).of(codes(shop, 0)).visits[0]
    assert sunday < 0.02 * 27 and np.mean(open_days) == pytest.approx(27, rel=0.15)


@pytest.mark.parametrize("every", [HOUR, 6 * HOUR, WEEK])
def test_periods_of_any_length_add_up_to_the_same(town, every):
    daily, other = (Footfall(town, NOW, WEEK, each).of(codes(town, 0, 1, 2)) for each in (DAY, every))
    np.testing.assert_allclose(other.visits.sum(axis=1), daily.visits.sum(axis=1))


@pytest.mark.parametrize(("every", "wait"), [(DAY, DAY), (6 * HOUR, 6 * HOUR), (HOUR, HOUR)])
def test_periods_start_on_the_local_clock_and_not_before_the_question(town, every, wait):
    for now, first in ((NOW, NOW), (NOW + 1, NOW + wait)):
        counts = Footfall(town, now, 2 * DAY, every).of(codes(town, 0))
        assert counts.start[0].tolist() == list(range(first, first + 2 * DAY, every))
        assert counts.offset.tolist() == [60]


def test_a_period_that_fits_no_day_is_refused(town):
    with pytest.raises(nextplace.NextplaceError, match="whole days"):
        Footfall(town, NOW, WEEK, 5 * HOUR)


def test_a_forecast_depends_on_neither_later_rows_nor_the_other_places_asked(town):
    whole, rows = Footfall(town, NOW, WEEK, HOUR).of(codes(town, 0, 1, 2)), town.checkins()
    later = replace(rows, time=rows.time + WEEK * (rows.time >= NOW))
    for log in (town, Log(rows.select(rows.time < NOW)), Log(later)):
        alone = Footfall(log, NOW, WEEK, HOUR).of(codes(town, 1))
        for ours, theirs in zip(alone, whole, strict=True):
            np.testing.assert_allclose(ours[0], theirs[1])


def test_a_group_is_forecast_as_one_place(town):
    footfall = Footfall(town, NOW, WEEK)
    apart, together = (footfall.of(codes(town, 0, 1, 2), groups) for groups in (None, np.array([1, 0, 1])))
    np.testing.assert_allclose(together.visits[0], apart.visits[1])
    np.testing.assert_allclose(together.visits[1], apart.visits[[0, 2]].sum(axis=0), rtol=0.15)


@pytest.mark.parametrize("asked", [0, 30 * DAY], ids=["at its end", "long after"])
def test_outages_and_a_stale_log_do_not_lower_the_rate(asked):
    rates = steady(50, 50)
    rates[:, -12 * 24 : -2 * 24] = 0
    log = log_of(rates)
    assert len(log.outages.start) == 1
    assert Footfall(log, NOW + asked, WEEK).of(codes(log, 0)).visits.mean() == pytest.approx(50, rel=0.12)


def test_a_new_place_is_judged_on_its_own_days_and_a_dead_one_fades():
    rates = steady(100, 100, 100)
    rates[1, : -14 * 24] = rates[2, -28 * 24 :] = 0
    log = log_of(rates)
    new, dead = Footfall(log, NOW, WEEK).of(codes(log, 1, 2)).visits.mean(axis=1)
    assert new == pytest.approx(100, rel=0.25) and dead < 30


def test_a_log_of_three_days_forecasts_the_weekdays_that_it_never_saw():
    log = log_of(steady(100, days=3))
    np.testing.assert_allclose(
        Footfall(log, MIDNIGHT + 3 * DAY, WEEK).of(codes(log, 0)).visits, 100, rtol=0.25
    )


@pytest.mark.parametrize("shape", [1e6, 2], ids=["steady", "with busy days and slack ones"])
def test_the_interval_holds_about_four_days_in_five(shape):
    days = np.random.default_rng(1).gamma(shape, 1 / shape, (30, 42))
    log, now = log_of(steady(*[15] * 30, days=42) * np.repeat(days, 24, axis=1)), MIDNIGHT + 35 * DAY
    low, high = Footfall(log, now, WEEK).of(np.arange(30)).interval()
    seen, later = np.zeros((30, 7), int), log.time >= now
    np.add.at(seen, (log.place[later], (log.time[later] - now) // DAY), 1)
    assert 0.72 < ((low <= seen) & (seen <= high)).mean() < 0.96


def test_before_any_visit_nothing_is_expected(town):
    counts = Footfall(town, MIDNIGHT, WEEK).of(codes(town, 0))
    assert not counts.visits.any() and not counts.interval()[1].any()
