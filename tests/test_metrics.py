"""The metrics, against examples worked out on paper."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextplace.evaluation.intervals import difference_intervals
from nextplace.models import metrics
from nextplace.models.metrics import MISS


def test_ranks_count_from_one_and_padding_never_matches():
    lists = np.array([[7, 8, 9], [9, 8, 7], [1, -1, -1]])
    assert list(metrics.ranks_of(np.array([7, 7, 7]), lists)) == [1, 3, MISS]


def test_a_worked_example():
    # The discounts at ranks 1, 3 and 7 are 1, 1/2 and 1/3.
    assert metrics.means(np.array([1, 3, 7, 100, MISS])) == pytest.approx(
        {
            "acc@1": 0.2,
            "acc@5": 0.4,
            "acc@10": 0.6,
            "ndcg@1": 0.2,
            "ndcg@5": 1.5 / 5,
            "ndcg@10": (1.5 + 1 / 3) / 5,
            "mrr": (1 + 1 / 3 + 1 / 7 + 0.01) / 5,
        }
    )


def test_cutoffs_include_their_own_rank_and_no_more():
    found = metrics.scores(np.array([5, 6, 10, 11, 101]))
    assert list(found["acc@5"]) == [1, 0, 0, 0, 0]
    assert list(found["acc@10"]) == [1, 1, 1, 0, 0]
    assert found["mrr"][-1] == 0


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(0, 100), min_size=1))
def test_the_metrics_bound_each_other_and_lie_on_the_curve(ranks):
    found, curve = metrics.means(np.array(ranks)), metrics.accuracy_curve(np.array(ranks))
    assert tuple(found) == metrics.METRICS
    assert found["acc@1"] <= found["ndcg@5"] <= found["ndcg@10"] <= found["acc@10"] <= curve[-1] <= 1
    assert found["acc@1"] <= found["mrr"]
    assert list(curve[[0, 4, 9]]) == pytest.approx([found[f"acc@{k}"] for k in (1, 5, 10)])


def test_calibration_error_is_the_mean_gap_over_ten_equal_bins():
    # Five bins say 0.2 and never hit; five say 0.9 and hit half the time.
    probability, hit = np.tile([0.9, 0.2], 10), np.tile([True, False, False, False], 5)
    assert metrics.calibration_error(probability, hit) == pytest.approx((0.2 + 0.4) / 2)
    assert metrics.calibration_error(np.array([0.25]), np.array([True])) == 0.75


def test_intervals_resample_users_not_cases():
    user, other = np.repeat([0, 1], 500), np.full(1000, MISS)
    rank = np.where(user == 0, 1, MISS)
    assert difference_intervals(rank, other, user)["acc@1"] == (0.5, 0, 1)
    # With a user for each case, it is the binomial interval.
    _, low, high = difference_intervals(rank, other, np.arange(1000))["acc@1"]
    assert (low, high) == pytest.approx(0.5 + np.array([-1.96, 1.96]) * np.sqrt(0.25 / 1000), abs=0.004)


def test_intervals_are_paired_and_need_two_users():
    rank = np.random.default_rng(0).integers(20, size=200)
    assert difference_intervals(rank, rank, np.arange(200) % 9)["mrr"] == (0, 0, 0)
    assert np.isnan(difference_intervals(rank, rank, np.zeros(200, int))["mrr"][1:]).all()


def test_seeds_are_averaged_case_by_case():
    seeds = np.array([[1, MISS], [MISS, 1]])
    assert difference_intervals(seeds, np.full(2, MISS), np.arange(2))["acc@1"] == (0.5, 0.5, 0.5)
