"""How the ranker is trained and calibrated, and what its pretrained scorer admits to having seen."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from autograd import grad
from logs import frame, wandering
from safetensors.numpy import load_file, save_file

import nextplace
from nextplace.log import Log
from nextplace.models.ranker import provenance
from nextplace.models.ranker.calibration import NEUTRAL, fit_calibration
from nextplace.models.ranker.cases import Survival, make_cases
from nextplace.models.ranker.fitting import RankerSettings
from nextplace.models.ranker.sampling import draw_batches, draw_silences
from nextplace.models.ranker.scorer import LEARNED
from nextplace.models.ranker.training import Adam, loss, train, unpacked
from nextplace.models.ranker.wait_calibration import NO_SHIFT, fit_shift
from nextplace.models.ranker.weights import PRETRAINED, load_scorer


@pytest.fixture(scope="module")
def log():
    return Log(nextplace.read(wandering(users=20, places=150, rows=1500)))


def test_the_gradient_is_that_of_finite_differences_for_every_weight_of_every_head(log):
    random = np.random.default_rng(0)
    cases = make_cases(log, draw_silences(log, np.arange(700, 1000), 6, random))
    weights = {name: values.astype(np.float64) for name, values in load_scorer(PRETRAINED).items()}
    vector = np.concatenate([weights[name].ravel() for name in LEARNED])

    def loss_at(learned):
        return loss(weights | unpacked(learned), cases)

    gradient = grad(loss_at)(vector)
    for name in LEARNED:
        direction = np.zeros_like(vector)
        unpacked(direction)[name][:] = random.normal(size=LEARNED[name])
        slope = (loss_at(vector + 1e-8 * direction) - loss_at(vector - 1e-8 * direction)) / 2e-8
        assert abs(slope) > 1e-4 and gradient @ direction == pytest.approx(slope, rel=1e-3, abs=1e-5), name


def test_training_gives_the_same_weights_on_one_thread_and_on_two(log, monkeypatch):
    rows, start = np.arange(len(log)), load_scorer(PRETRAINED)
    batches = [
        partial(make_cases, log, each)
        for each in draw_batches(log, rows, rows, 300, np.random.default_rng(0))
    ]

    def trained(threads):
        monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
        return train(start, [batches[:2], batches[2:4], batches[4:]], 0.001, Adam())

    one, two = trained(1), trained(2)
    for name in LEARNED:
        np.testing.assert_array_equal(one[name], two[name])
        assert one[name].dtype == np.float32 and (one[name] != start[name]).any()


def test_calibration_recovers_a_distortion_planted_in_one_kind_of_question():
    random = np.random.default_rng(0)
    scores, shares = random.normal(0, 2, (40_000, 6)), np.eye(len(NEUTRAL))[random.integers(2, size=40_000)]
    planted = np.where(shares[:, [1]], 0.7 * scores + [0, 0, 0, 0, 0, 0.5], scores)
    answer = (planted + random.gumbel(size=scores.shape)).argmax(axis=1)
    expected = [[1, 0], [0.7, 0.5], [1, 0], [1, 0]]
    np.testing.assert_allclose(fit_calibration(scores, answer, shares), expected, atol=0.06)


def test_the_waits_calibration_recovers_a_planted_shift_and_leaves_unseen_intervals_alone():
    random = np.random.default_rng(0)
    shape, planted = (20_000, len(NO_SHIFT)), NO_SHIFT.copy()
    logits, terms = random.normal(-1, 1, shape), random.normal(0, 1, (*shape, 3))
    planted[1] = [1.5, -0.5, 0.3]
    at_risk = (random.random(shape) < 0.7) & (np.arange(shape[1]) < 3)
    event = at_risk & (logits + (terms * planted).sum(axis=2) + random.logistic(size=shape) > 0)
    shift = fit_shift(logits, terms, Survival(at_risk, event))
    np.testing.assert_allclose(shift, planted, atol=0.1)
    assert not shift[3:].any()


@pytest.mark.parametrize(
    ("change", "matched"),
    [
        (lambda rows: rows, ["town"]),
        (lambda rows: rows.assign(time=rows.time + pd.Timedelta(days=60)), []),
        (lambda rows: rows.assign(lon=rows.lon + 5), []),
        (lambda rows: rows.assign(end=rows.time + pd.Timedelta(minutes=1)), []),
        (lambda rows: rows.drop(columns=["lat", "lon"]), ["town"]),
        (lambda rows: rows.drop(columns=["lat", "lon"]).assign(utc_offset_minutes=540), []),
    ],
    ids=["same", "later", "elsewhere", "stays", "no positions", "no positions, another zone"],
)
def test_a_test_overlaps_pretraining_only_in_both_period_and_region(change, matched, tmp_path):
    save_file(
        load_file(PRETRAINED), tmp_path / "own", provenance.metadata({"town": nextplace.read(wandering())})
    )
    test = nextplace.read(change(wandering(seed=1)[:200]))
    assert provenance.overlapping_sets(RankerSettings(pretrained=str(tmp_path / "own")), test) == matched
    assert provenance.overlapping_sets(RankerSettings(pretrained=False), test) == []


def test_a_set_too_small_to_hold_much_of_the_test_does_not_overlap_it(tmp_path):
    test = nextplace.read(wandering(rows=3000))
    for every, matched in ((10, ["town"]), (150, [])):
        facts = provenance.metadata({"town": test.select(np.arange(len(test)) % every == 0)})
        save_file(load_file(PRETRAINED), tmp_path / "own", facts)
        assert provenance.overlapping_sets(RankerSettings(pretrained=str(tmp_path / "own")), test) == matched


@pytest.mark.parametrize(("day", "matched"), [("2012-06-01", True), ("2012-11-01", False)])
def test_the_shipped_scorer_knows_when_it_saw_new_york(day, matched):
    test = nextplace.read(frame(0, [0], [0], lat=40.73, lon=-73.99, time=pd.Timestamp(day, tz="UTC")))
    assert ("foursquare-nyc" in provenance.overlapping_sets(RankerSettings(), test)) == matched
