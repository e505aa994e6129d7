"""The questions that the ranker is trained on, and their answers."""

from functools import cache
from itertools import pairwise
from math import inf
from math import log as ln

import numpy as np
import pytest
from logs import frame, wandering

import nextplace
from nextplace.log import NO_TIME, Log
from nextplace.models.forecasts import EDGES
from nextplace.models.ranker.cases import make_cases
from nextplace.models.ranker.evidence import CANDIDATES
from nextplace.models.ranker.sampling import Silences, draw_batches, draw_silences, draw_targets
from nextplace.util.arrays import UNKNOWN
from nextplace.util.units import DAY, HOUR, WEEK


def drawn(draw, rows, count):
    log = Log(nextplace.read(rows))
    return log, draw(log, np.arange(len(log)), count, np.random.default_rng(0))


def test_targets_repeat_nothing_early_and_prefer_recent_rows():
    _, sample = drawn(draw_targets, wandering(rows=1000), 500)
    assert len(set(zip(sample.row, sample.time_known, strict=True))) == 500 and np.median(sample.row) > 650
    _, sample = drawn(draw_targets, wandering(rows=10), 45)
    assert set(np.bincount(2 * sample.row + sample.time_known)) == {2, 3}


def test_a_target_asked_ahead_of_its_time_is_the_live_question_of_that_moment():
    log, sample = drawn(draw_targets, wandering(), 2000)
    sample = sample.take(np.flatnonzero(sample.now != NO_TIME))
    cases = sample.ask(log)
    live = log.ask(cases.user, log.time[sample.row], sample.now)
    assert cases.size > 100
    for name in ("start", "stop", "as_of", "now", "at", "offset"):
        np.testing.assert_array_equal(getattr(cases, name), getattr(live, name))


def test_a_silence_has_no_target_time_and_its_row_is_the_next_check_in():
    log, sample = drawn(draw_silences, wandering(), 2000)
    assert (sample.ask(log).at == NO_TIME).all() and sample.now.max() <= log.end
    for row, user, now in zip(sample.row, sample.user, sample.now, strict=True):
        assert row == [*np.flatnonzero((log.user == user) & (log.time >= now)), UNKNOWN][0]


@pytest.mark.parametrize(("soonest", "latest"), [(0, 1), (1, 60), (60, HOUR)])
def test_the_silence_does_not_give_the_gap_away(soonest, latest):
    """Half of the gaps last one hour and half a hundred. Early in a gap, both must be equally likely."""
    log, sample = drawn(draw_silences, frame(0, [0, 1] * 500, np.cumsum([1, 100] * 500)), 300_000)
    began = log.time[sample.row - 1]
    early = (soonest < sample.now - began) & (sample.now - began <= latest)
    assert np.mean(log.time[sample.row[early]] - began[early] == HOUR) == pytest.approx(0.5, abs=0.02)


def test_people_who_never_return_are_drawn_as_often_as_those_who_do():
    """Everybody checks in at once, and every second person again 100 hours later."""
    users = [*range(400), *range(0, 400, 2)]
    _, sample = drawn(draw_silences, frame(users, [0] * 600, [0] * 400 + [100] * 200), 20_000)
    assert np.mean(sample.row == UNKNOWN) == pytest.approx(0.5, abs=0.02)


def test_a_log_with_no_gap_still_gives_cases():
    log, rows = Log(nextplace.read(frame([0, 1, 2], [0, 1, 2], [0, 0, 0]))), np.arange(3)
    assert sum(len(each.row) for each in draw_batches(log, rows, rows, 20, np.random.default_rng(0))) == 20


@cache
def log_with_outages():
    """Of 700 days, two go unrecorded after 40, two after 60, and twelve after 200. People leave for good."""
    random = np.random.default_rng(0)
    user, day = (60 * random.random(40_000) ** 2).astype(int), random.uniform(0, 700, 40_000)
    kept = (day < np.where(user % 4, inf, 10 * user)) & ((user % 7 > 0) | (random.random(40_000) < 0.02))
    for start, days in ((40, 2), (60, 2), (200, 12)):
        kept &= (day < start) | (day > start + days)
    log = Log(nextplace.read(frame(user[kept], random.zipf(1.4, kept.sum()) % 150, 24 * day[kept])))
    assert ((log.outages.stop - log.outages.start) // DAY).tolist() == [2, 2, 12]
    return log


def plain_labels(log, now, time):
    """(at risk, event) for each interval, if the event comes at this time."""
    outages = [(start, stop) for start, stop in zip(*log.outages, strict=True) if stop > now]

    def recorded(until):
        return until - now - sum(max(min(stop, until) - max(start, now), 0) for start, stop in outages)

    for low, high in pairwise(EDGES):
        breaks = [start for start, stop in outages if low < WEEK or stop - start >= WEEK]
        known, wait = recorded(min([log.end, *breaks])), recorded(time)
        if wait < low or known <= low or known < high < EDGES[-1]:
            yield 0, False
        elif wait < min(high, known):
            yield 1, True
        else:
            yield 1 if known >= high else ln(known / low) / ln(high / low), False


def test_labels_are_those_of_a_plain_loop(monkeypatch):
    log, random = log_with_outages(), np.random.default_rng(0)
    user = random.integers(len(log.users), size=250)
    now = log.time[0] + (DAY * random.choice([25, 45, 170, 210, 380, 660], 250)).astype(np.int64)
    now = (now + random.integers(40 * DAY, size=250)).clip(max=log.end)
    later = [np.flatnonzero((log.user == u) & (log.time >= t)) for u, t in zip(user, now, strict=True)]
    sample = Silences(np.array([[*rows, UNKNOWN][0] for rows in later]), user, now, random.random((250, 8)))
    gathered, gather = [], nextplace.models.ranker.cases.gather
    monkeypatch.setattr(
        "nextplace.models.ranker.cases.gather", lambda *given: gathered.append(gather(*given)) or gathered[0]
    )
    cases = make_cases(log, sample)

    for q, (rows, places) in enumerate(zip(later, gathered[0].place, strict=True)):
        expected = list(plain_labels(log, now[q], [*log.time[rows], inf][0]))
        np.testing.assert_allclose(np.transpose(cases.wait, (1, 2, 0))[q], expected, atol=1e-6)
        came = [*places[:CANDIDATES], log.place[rows[0]]].index(log.place[rows[0]]) if len(rows) else UNKNOWN
        assert cases.answer[q] == came
        for at in (0, 1, 30, CANDIDATES, len(places) - 1):
            visits = log.time[rows[log.place[rows] == places[at]]]
            labels = list(zip(cases.visit.at_risk[q, at], cases.visit.event[q, at], strict=True))
            expected = list(plain_labels(log, now[q], [*visits, inf][0]))[: len(labels)]
            assert labels == (expected if places[at] != UNKNOWN else [(0, False)] * len(labels))
    assert cases.wait.event[:, 2:].any(axis=0).all() and cases.visit.event[..., 2:].any(axis=(0, 1)).all()
    assert (cases.wait.at_risk % 1).any() and {UNKNOWN, CANDIDATES} <= set(cases.answer)


def test_the_unrecorded_days_count_against_nobody():
    log = log_with_outages()
    users, bystanders = np.arange(len(log.users)), np.zeros((len(log.users), 1))
    for now, covered in ((log.outages.start[2] - 2 * HOUR, 2), (log.outages.start[2] + DAY, 0), (log.end, 0)):
        cases = make_cases(
            log, Silences(np.full_like(users, UNKNOWN), users, np.full_like(users, now), bystanders)
        )
        assert cases.wait.at_risk[:, :covered].all()
        assert not cases.wait.at_risk[:, covered:].any() and not cases.visit.at_risk[..., covered:].any()
