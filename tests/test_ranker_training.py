"""What the ranker is trained and calibrated on, and what its pretrained scorer admits to having seen."""

import numpy as np
import pandas as pd
import pytest
from logs import frame, wandering
from safetensors.numpy import load_file, save_file

import nextplace
from nextplace.log import NO_TIME, Log
from nextplace.models.ranker import provenance
from nextplace.models.ranker.calibration import NEUTRAL, fit_calibration
from nextplace.models.ranker.fitting import RankerSettings
from nextplace.models.ranker.sampling import draw_cases
from nextplace.models.ranker.weights import PRETRAINED

HOUR = 3600


def drawn(rows, count, **options):
    log = Log(nextplace.read(rows))
    return log, draw_cases(log, np.arange(len(log)), count, np.random.default_rng(0), **options)


def test_cases_repeat_nothing_early_and_prefer_recent_rows():
    _, sample = drawn(wandering(rows=1000), 500, in_gaps=0)
    assert len(set(zip(sample.row, sample.time_known, strict=True))) == 500 and np.median(sample.row) > 650
    _, sample = drawn(wandering(rows=10), 45, in_gaps=0)
    assert set(np.bincount(2 * sample.row + sample.time_known)) == {2, 3}


def test_a_case_asked_in_a_gap_is_the_live_question_of_that_moment():
    log, sample = drawn(wandering(), 2000)
    sample = sample.take(np.flatnonzero(sample.now != NO_TIME))
    assert sample.time_known.any() and not sample.time_known.all()
    cases = log.ask_before(*sample)
    live = log.ask(cases.user, cases.at, sample.now)
    for name in ("start", "stop", "as_of", "now", "at", "offset"):
        np.testing.assert_array_equal(getattr(cases, name), getattr(live, name))
    np.testing.assert_array_equal(cases.history.time[cases.stop], log.time[sample.row])


def test_the_silence_does_not_give_the_gap_away():
    """Half of the gaps last one hour and half a hundred. Early in a gap, both must be equally likely."""
    log, sample = drawn(frame(0, [0, 1] * 500, np.cumsum([1, 100] * 500)), 100_000, in_gaps=1)
    began = log.time[sample.row - 1]
    early = sample.now - began < HOUR / 2
    assert np.mean(log.time[sample.row[early]] - began[early] == HOUR) == pytest.approx(0.5, abs=0.02)


def test_a_log_with_no_gap_still_gives_cases():
    assert len(drawn(frame([0, 1, 2], [0, 1, 2], [0, 1, 2]), 20)[1].row) == 20


def test_calibration_recovers_a_distortion_planted_in_one_kind_of_question():
    random = np.random.default_rng(0)
    scores, shares = random.normal(0, 2, (40_000, 6)), np.eye(len(NEUTRAL))[random.integers(2, size=40_000)]
    planted = np.where(shares[:, [1]], 0.7 * scores + [0, 0, 0, 0, 0, 0.5], scores)
    answer = (planted + random.gumbel(size=scores.shape)).argmax(axis=1)
    expected = [[1, 0], [0.7, 0.5], [1, 0], [1, 0]]
    np.testing.assert_allclose(fit_calibration(scores, answer, shares), expected, atol=0.06)


@pytest.mark.parametrize(
    ("change", "matched"),
    [
        (lambda rows: rows, ["town"]),
        (lambda rows: rows.assign(time=rows.time + pd.Timedelta(days=60)), []),
        (lambda rows: rows.assign(lon=rows.lon + 5), []),
        (lambda rows: rows.drop(columns=["lat", "lon"]), ["town"]),
        (lambda rows: rows.drop(columns=["lat", "lon"]).assign(utc_offset_minutes=540), []),
    ],
    ids=["same", "later", "elsewhere", "no positions", "no positions, another zone"],
)
def test_a_test_overlaps_pretraining_only_in_both_period_and_region(change, matched, tmp_path):
    save_file(
        load_file(PRETRAINED), tmp_path / "own", provenance.metadata({"town": nextplace.read(wandering())})
    )
    test = nextplace.read(change(wandering(seed=1)[:200]))
    assert provenance.overlapping_sets(RankerSettings(pretrained=str(tmp_path / "own")), test) == matched
    assert provenance.overlapping_sets(RankerSettings(pretrained=False), test) == []


@pytest.mark.parametrize(("day", "matched"), [("2012-06-01", True), ("2012-11-01", False)])
def test_the_shipped_scorer_knows_when_it_saw_new_york(day, matched):
    test = nextplace.read(frame(0, [0], [0], lat=40.73, lon=-73.99, time=pd.Timestamp(day, tz="UTC")))
    assert ("foursquare-nyc" in provenance.overlapping_sets(RankerSettings(), test)) == matched
