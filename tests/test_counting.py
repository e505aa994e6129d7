import numpy as np
import pytest
from logs import frame, wandering

import nextplace
from nextplace.log import Log
from nextplace.models import create
from nextplace.models.contract import Scope
from nextplace.models.pairs import best_pairs, distinct_pairs
from nextplace.util.units import DAY, HOUR

ROWS = frame([0, 0, 0, 0, 1, 1, 1, 1, 1], [1, 2, 1, 3, 4, 4, 4, 5, 2], range(9))


def test_favourites_go_by_visits_then_recency_then_popularity():
    table = nextplace.fit(ROWS, model="favourites").predict(user="u0", k=9)
    assert list(table.place) == ["p1", "p3", "p2", "p4", "p5"]
    assert list(table.probability[:3]) == pytest.approx([2 / 5, 1 / 5, 1 / 5])


def test_popular_ignores_the_user():
    predictor = nextplace.fit(ROWS, model="popular")
    assert list(predictor.predict(user="u0").place) == list(predictor.predict(user="u1").place)
    assert predictor.predict(user="u0").place[0] == "p4"


def test_fading_prefers_one_recent_visit_to_two_old_ones():
    rows = frame([0, 0, 1, 0], [1, 1, 3, 2], np.array([0, 10, 11, 100]) * 24)
    table = nextplace.fit(rows, model="fading").predict(user="u0")
    old, older = np.exp(-90 / 50), np.exp(-100 / 50)
    total = 1 + old + 2 * older  # one more visit, as faded as the oldest, is held back
    assert list(table.place) == ["p2", "p1", "p3"]
    assert list(table.probability[:2]) == pytest.approx([1 / total, (old + older) / total])
    assert (
        nextplace.fit(rows, model="fading", settings={"fade_days": 500}).predict(user="u0").place[0] == "p1"
    )


def test_stay_put_says_the_last_place_and_then_the_favourites():
    rows = frame(0, [1, 1, 1, 1, 2, 3, 3], range(7))
    table = nextplace.fit(rows, model="stay-put").predict(user="u0", explain=True)
    stay = (4 + 2 / 8) / 7  # four stays in six steps, and one step more at the share of favourites
    assert list(table.place) == ["p3", "p1", "p2"]
    assert list(table.probability) == pytest.approx([stay, (1 - stay) * 4 / 6, (1 - stay) / 6])
    assert list(table.reason[:2]) == ["was last seen here", "came here 4 times"]


@pytest.mark.parametrize(("model", "settings"), [("fading", {"fade_days": 0.001}), ("stay-put", {})])
def test_probabilities_fall_with_rank_and_sum_to_at_most_one(model, settings):
    table = nextplace.fit(wandering(), model=model, settings=settings).predict_all(k=25)
    by_user = table.groupby("user").probability
    assert by_user.is_monotonic_decreasing.all() and by_user.sum().between(0.1, 1 + 1e-9).all()


@pytest.mark.parametrize("seed", range(5))
def test_pairs_are_found_and_ordered_as_by_sorting(seed):
    random = np.random.default_rng(seed)
    sizes, offered = random.integers(12, size=6), random.integers(-1, 9, (6, 3), np.int32)
    own, owner = random.integers(9, size=sizes.sum(), dtype=np.int32), np.repeat(range(6), sizes)
    query, place, of_own, of_offered = distinct_pairs(own, sizes, offered, 9)
    assert list(place[of_own]) == list(own) and list(query[of_own]) == list(owner)
    assert list(place[of_offered]) == list(offered[offered >= 0])
    assert list(query[of_offered]) == list(np.nonzero(offered >= 0)[0])
    assert len(set(zip(query, place, strict=True))) == len(query) == len({*of_own, *of_offered})

    keys, tiebreak = random.integers(2, size=(len(query), 2)).astype(float), random.permutation(len(query))
    order = np.lexsort((tiebreak, -keys[:, 1], -keys[:, 0]))
    expected = [[*order[query[order] == q], -1, -1, -1, -1][:4] for q in range(6)]
    assert best_pairs(query, keys, tiebreak, 6, 4).tolist() == expected


def test_fading_gives_a_steady_visitor_their_rate_on_a_log_younger_than_the_scale():
    log, model = Log(nextplace.read(frame(0, [1] * 20, np.arange(20) * 24))), create("fading")
    queries = log.ask(np.array([0]), now=log.end + 12 * HOUR)._replace(horizon=DAY)
    chance = model.rank(log, queries, 1).probability[0, 0]
    assert chance == pytest.approx(1 - np.exp(-1), abs=0.02)
    assert model.visit_chance(log, queries, np.array([0])) == pytest.approx([chance])
    waits = model.waits(log, queries)
    assert waits.chance_within(8 * HOUR) < 0.05 and waits.chance_within(DAY) > 0.95


def test_fading_adds_the_rates_of_several_places():
    log, model = Log(nextplace.read(wandering())), create("fading")
    queries, places = log.ask(np.arange(-1, 8))._replace(horizon=DAY), np.array([0, 3, 4, 9], np.int32)
    each = model.rank(log, queries, 4, Scope(among=places[None])).probability
    assert model.visit_chance(log, queries, places) == pytest.approx(1 - (1 - each).prod(axis=1))


def test_an_outage_neither_ages_visits_nor_lengthens_gaps():
    step, user = np.divmod(np.arange(30 * 40), 30)
    hours, model = step * 24 + user * 0.8, create("fading")
    log = Log(nextplace.read(frame(user, user + step // 20, hours + 17 * 24 * (step >= 30))))
    unbroken = Log(nextplace.read(frame(user, user + step // 20, hours - 0.8 * (step >= 30))))
    answers = []
    for source in (log, unbroken):
        queries = source.ask(np.arange(1, 29))._replace(horizon=DAY)
        answers.append([model.rank(source, queries, 2).probability, model.waits(source, queries).hazard])
    for found, expected in zip(*answers, strict=True):
        assert found == pytest.approx(expected)
