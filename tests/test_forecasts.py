"""The distribution of a wait, and the outages that must not count as one."""

import numpy as np
import pytest
from logs import frame

import nextplace
from nextplace.log import Log
from nextplace.log.outages import Outages
from nextplace.models.forecasts import EDGES, WEEK_HOURS, Waits
from nextplace.util.units import DAY, HOUR, WEEK

SEEDS = range(5)


def random_waits(seed, queries=200):
    """Some intervals have no hazard, and some users are likelier than not never to return."""
    random = np.random.default_rng(seed)
    hazard = random.exponential(random.uniform(0.01, 1, (queries, 1)), (queries, len(EDGES) - 1))
    pace = np.exp(random.normal(0, 2, (queries, WEEK_HOURS)))
    return Waits((hazard * (random.random(hazard.shape) > 0.2)).astype(np.float32), pace.astype(np.float32))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_quantile_inverts_the_chance(seed):
    waits, previous = random_waits(seed), 0
    for share in (0.001, 0.1, 0.5, 0.9):
        seconds = waits.quantile(share)
        reached = np.isfinite(seconds)
        assert list(reached) == list(waits.chance_within(EDGES[-1]) >= share)
        assert waits.chance_within(np.where(reached, seconds, 0))[reached] == pytest.approx(share, abs=1e-5)
        assert (seconds > 0).all() and (seconds >= previous).all()
        previous = seconds
    assert 0 < reached.mean() < 1


@pytest.mark.parametrize("seed", SEEDS)
def test_the_chance_rises_from_nothing_and_meets_the_hazards_at_the_edges(seed):
    waits = random_waits(seed)
    times = np.sort(np.append(0, np.random.default_rng(seed).uniform(1, 1.19, 40) ** 100))
    chances = np.array([waits.chance_within(time) for time in times])
    assert not chances[0].any() and (np.diff(chances, axis=0) >= -1e-12).all() and chances.max() < 1
    at_edges = np.column_stack([waits.chance_within(edge) for edge in [*EDGES[1:], 9 * EDGES[-1]]])
    expected = 1 - np.exp(-np.cumsum(waits.hazard, axis=1, dtype=float))
    assert at_edges == pytest.approx(np.column_stack([expected, expected[:, -1]]))


def test_a_steady_hazard_is_an_exponential_wait():
    waits = Waits(np.diff(EDGES)[None] / DAY, np.ones((1, WEEK_HOURS)))
    assert waits.chance_within(36 * HOUR) == pytest.approx([1 - np.exp(-1.5)])
    assert waits.quantile(0.5) == pytest.approx([DAY * np.log(2)])


def test_no_quantile_falls_in_the_night_and_the_scale_of_the_pace_is_nothing():
    pace = np.where(np.arange(WEEK_HOURS) % 24 < 16, 1, 1e-9)[None]
    waits = Waits(np.diff(EDGES)[None] / WEEK, pace)
    seconds = np.array([waits.quantile(share)[0] for share in np.linspace(0.05, 0.95, 50)])
    assert (seconds % DAY <= 16 * HOUR).all() and seconds.max() > 2 * WEEK
    assert waits._replace(pace=7 * pace).chance_within(30 * HOUR) == pytest.approx(
        waits.chance_within(30 * HOUR)
    )


def log_of(days, users=30):
    """Every user checks in once on each of these days, of which the first is a Monday, from 08:00 on."""
    day, user = np.repeat(days, users), np.tile(np.arange(users), len(days))
    return Log(nextplace.read(frame(user, user, day * 24 + user / 4)))


DAYS = np.arange(140)


def test_outages_are_found_from_the_check_in_before_to_the_one_after():
    log = log_of(DAYS[((DAYS < 40) | (DAYS > 56)) & (DAYS != 100)])
    start, stop = (np.array(log.outages) - log.time[0]) / HOUR
    assert list(start) == [39 * 24 + 7.25, 99 * 24 + 7.25] and list(stop) == [57 * 24, 101 * 24]


@pytest.mark.parametrize(
    ("days", "users"),
    [
        pytest.param(DAYS[DAYS % 7 != 6], 30, id="a shop's Sundays"),
        pytest.param(DAYS[DAYS % 7 < 5], 30, id="an office's weekends"),
        pytest.param(DAYS[DAYS % 7 == 0], 30, id="a weekly market"),
        pytest.param(DAYS[(DAYS < 60) | (DAYS > 80)], 1, id="a lone user's holiday"),
        pytest.param(DAYS[:1], 1, id="one row"),
    ],
)
def test_a_usual_or_private_silence_is_no_outage(days, users):
    assert not len(log_of(days, users).outages.start)


def test_in_a_log_of_dates_only_a_missing_open_day_is_an_outage():
    days = DAYS[(DAYS % 7 != 6) & (DAYS != 100)]
    user = np.tile(np.arange(30), len(days))
    log = Log(nextplace.read(frame(user, user, 24 * np.repeat(days, 30))))
    assert ((np.array(log.outages) - log.time[0]) / DAY).tolist() == [[99], [101]]


@pytest.mark.parametrize("seed", SEEDS)
def test_an_outage_is_judged_by_what_came_before_it(seed):
    days = DAYS[np.random.default_rng(seed).random(len(DAYS)) < 0.8]
    whole, early = log_of(days).outages, log_of(days[days < 80])
    over = whole.stop <= early.time.max()
    assert 0 < over.sum() < len(over) and (np.array(whole)[:, over] == early.outages).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_lost_and_clear_time_agree_with_counting_seconds(seed):
    outages = Outages(*np.sort(np.random.default_rng(seed).choice(90, 8, replace=False)).reshape(4, 2).T)
    times = np.arange(100)
    lost = ((times[:, None] >= outages.start) & (times[:, None] < outages.stop)).any(axis=1)
    assert list(outages.seconds_before(times)) == list(np.cumsum(lost) - lost)
    assert list(outages.clear_until(times, 100)) == [t + np.append(lost[t:], True).argmax() for t in times]
