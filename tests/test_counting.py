import pytest
from logs import frame

import nextplace

ROWS = frame([0, 0, 0, 0, 1, 1, 1, 1, 1], [1, 2, 1, 3, 4, 4, 4, 5, 2], range(9))


def test_favourites_go_by_visits_then_recency_then_popularity():
    table = nextplace.fit(ROWS, model="favourites").predict(user="u0", k=9)
    assert list(table.place) == ["p1", "p3", "p2", "p4", "p5"]
    assert list(table.probability[:3]) == pytest.approx([2 / 5, 1 / 5, 1 / 5])


def test_popular_ignores_the_user():
    predictor = nextplace.fit(ROWS, model="popular")
    assert list(predictor.predict(user="u0").place) == list(predictor.predict(user="u1").place)
    assert predictor.predict(user="u0").place[0] == "p4"
