"""Scoring a retrieved shortlist in place of all places."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from logs import frame, wandering
from quick_settings import QUICK

import nextplace
from nextplace.log import Log
from nextplace.models import create
from nextplace.models.contract import Scope, Training
from nextplace.models.neural import Vocabulary, ranking
from nextplace.models.neural.shortlist import Retriever
from nextplace.util.arrays import UNKNOWN

ROWS = wandering(users=12, places=400, rows=900)
LOG = Log(nextplace.read(ROWS))
PLACES, SIZE = len(LOG.catalogue.ids), 64
CASES = np.arange(300, 900, 25)
QUERIES = LOG.ask_before(CASES, True)
EVERY_PLACE = Scope(among=np.arange(PLACES, dtype=np.int32)[None])
COSTLY = ["eagru", "strnn", "geosan", "drcf", "cara"]


@cache
def fitted(name="eagru"):
    model = create(name, QUICK[name] | {"epochs": 1, "shortlist": SIZE})
    model.fit(Training.on(LOG))
    return model


def by_place(found):
    """[queries, places] probabilities, NaN for a place that is not listed."""
    table = np.full((len(found.place), PLACES + 1), np.nan)
    np.put_along_axis(table, found.place, found.probability, 1)
    return table[:, :-1]


@pytest.mark.parametrize("name", COSTLY)
def test_the_shortlist_is_ordered_as_among_all_places_and_little_else_is_scored(name, monkeypatch):
    model, everywhere = fitted(name), create(name, QUICK[name] | {"shortlist": 0})
    everywhere.restore(model.arrays())
    widths, score = [], model.network.score
    monkeypatch.setattr(model.network, "score", lambda state, p: widths.append(p.shape[1]) or score(state, p))
    ratio = by_place(model.rank(LOG, QUERIES, 30)) / by_place(everywhere.rank(LOG, QUERIES, PLACES))
    np.testing.assert_allclose(np.nanmin(ratio, 1), np.nanmax(ratio, 1), rtol=1e-3)
    assert widths == [SIZE] and PLACES > 2 * SIZE
    assert create(name, {"preset": "paper"}).settings.shortlist == 0


@pytest.mark.parametrize("new_only", [False, True])
@pytest.mark.parametrize("k", [5, 60, 150, 1000])
def test_every_scope_fills_its_list_and_keeps_the_probabilities(k, new_only):
    everything = by_place(fitted().rank(LOG, QUERIES, PLACES, EVERY_PLACE))
    drawn = np.random.default_rng(k).permuted(np.tile(np.arange(-1, PLACES), (len(CASES), 1)), axis=1)[:, :40]
    for among in (None, drawn.astype(np.int32), drawn[:1].astype(np.int32)):
        found = fitted().rank(LOG, QUERIES, k, Scope(new_only, among))
        assert (np.diff(found.probability) <= 0).all()
        for query, (places, probabilities) in enumerate(zip(*found, strict=True)):
            allowed = set(np.flatnonzero(LOG.existing(QUERIES.as_of[query])))
            allowed &= allowed if among is None else set(among[query % len(among)])
            if new_only:
                allowed -= set(QUERIES.history.place[QUERIES.start[query] : QUERIES.stop[query]])
            listed = places[places != UNKNOWN]
            assert len(set(listed)) == len(listed) == min(k, len(allowed)) and set(listed) <= allowed
            np.testing.assert_allclose(probabilities[: len(listed)], everything[query, listed], rtol=1e-3)


def test_no_other_place_passes_the_shortlists_best(monkeypatch):
    monkeypatch.setattr(ranking, "DEPTH", 20)
    plain, among = fitted().rank(LOG, QUERIES, 19), fitted().rank(LOG, QUERIES, 19, EVERY_PLACE)
    np.testing.assert_array_equal(plain.place, among.place)


def test_a_shortlist_depends_on_neither_later_rows_nor_other_queries():
    retriever, codes = fitted().network.retriever, nextplace.read(ROWS)
    for row, together in zip(CASES, retriever.shortlists(LOG, QUERIES), strict=True):
        past = Log(codes.select(np.arange(row)))
        alone = retriever.shortlists(past, past.ask(LOG.user[row, None], LOG.time[row]))
        assert list(alone[0]) == list(together)


def test_it_holds_the_users_places_what_follows_them_near_ones_and_popular_ones():
    crowd = frame(np.arange(900) % 30 + 2, [*range(600), *[590] * 300], np.arange(900))
    log = Log(
        nextplace.read(pd.concat([crowd, frame([0, 0, 1, 1], [100, 450, 300, 100], 900 + np.arange(4))]))
    )
    vocabulary = Vocabulary.of(Training.on(log))
    (numbers,) = Retriever(vocabulary, 64).shortlists(log, log.ask(log.user[-1:]))
    assert {"p100", "p300", "p450", "p99", "p101", "p590"} < set(
        log.places.ids[vocabulary.place_code[numbers]]
    )


def test_it_serves_a_log_without_positions_a_stranger_and_a_model_that_forgot():
    settings = QUICK["eagru"] | {"epochs": 1, "shortlist": 16}
    predictor = nextplace.fit(ROWS[:300].drop(columns=["lat", "lon"]), "eagru", settings)
    history = ROWS[:3].assign(user="visitor", place=["p1", "p2", "elsewhere"])
    assert len(predictor.predict(history=history, k=30)) == len(predictor.predict("nobody", k=30)) == 30
    predictor.forget("u0")
    assert predictor.predict("u1", k=30).place.nunique() == 30
