"""What holds for all ten neural baselines, and what defines the Markov chain."""

import numpy as np
import pytest
import torch
from baseline_bench import Bench, same
from logs import frame, rounds, wandering
from quick_settings import QUICK

import nextplace
from nextplace.models import MODELS

BASELINES = [name for name, entry in MODELS.items() if entry.module.startswith("baselines.")]
VARIANTS = [
    *((name, {}) for name in BASELINES),
    ("deepmove", {"memory": "averaged"}),
    ("stgn", {"coupled": True}),
    ("geosan", {"decoder": False}),
]


@pytest.mark.parametrize(("name", "settings"), VARIANTS)
def test_a_target_that_shares_its_window_is_scored_as_if_alone(name, settings):
    bench, random = Bench(name, stride=16, **settings), np.random.default_rng(0)
    places, hours = random.integers(12, size=14), np.cumsum(random.choice([1, 5, 60, 400], 14))
    together = bench.score(bench.batch(places, hours, ends=list(range(1, 15))))
    for end in (1, 4, 9, 13):
        torch.testing.assert_close(together[end - 1], bench(places[:end], hours[:end]))


@pytest.mark.parametrize(("name", "settings"), VARIANTS)
def test_a_score_does_not_depend_on_the_other_candidates(name, settings):
    bench, lists = Bench(name, **settings), torch.tensor([[3, 7, 1], [7, 12, 12]])
    batch = bench.batch([0, 1, 2, 5], ends=[3, 4])
    torch.testing.assert_close(bench.score(batch, lists), bench.score(batch).gather(1, lists - 1))
    assert not same(*bench.score(batch))


@pytest.mark.parametrize("name", BASELINES)
def test_the_paper_preset_fits_and_answers(name):
    predictor = nextplace.fit(wandering(rows=60), model=name, settings={"preset": "paper", "epochs": 1})
    assert np.isfinite(predictor.predict(user="u1", k=3).probability).sum() == 3


@pytest.mark.parametrize("name", ["strnn", "geosan", "drcf", "cara"])
def test_the_published_loss_learns_a_planted_pattern(name):
    settings = {**QUICK[name], "loss": "paper", "negatives": 5, "epochs": 5, "weight_decay": 0.05}
    cases = nextplace.evaluate(rounds(), [name], settings=settings).cases()
    assert (cases["rank"][cases.model == name].fillna(100) <= 3).mean() > 0.8


def chain(rows):
    predictor = nextplace.fit(rows, model="markov", settings={"preset": "paper"})

    def after(*places):
        predictor.update(frame(0, places, 1000 + len(predictor.log) * 9 + np.arange(len(places))))
        table = predictor.predict(user="u0", explain=True)
        return table.set_index("place").probability[lambda chance: chance > 0].to_dict(), table.reason[0]

    return after


SESSIONS = frame(0, [0, 1, 0, 1, 0, 2], [0, 1, 2, 3, 100, 101])


def test_markov_counts_transitions_inside_sessions():
    after = chain(SESSIONS)
    assert after(0)[0] == pytest.approx({"p1": 2 / 3, "p2": 1 / 3})
    chances, reason = after(1)
    assert chances == {"p0": 1} and "once" in reason


def test_markov_minds_only_the_last_place_and_the_users_own_transitions():
    with_another = frame(
        [0] * 6 + [1] * 4, [0, 1, 0, 1, 0, 2, 0, 2, 0, 2], [0, 1, 2, 3, 100, 101, 4, 5, 6, 7]
    )
    assert chain(SESSIONS)(2, 2, 0) == chain(SESSIONS)(1, 0) == chain(with_another)(0)
