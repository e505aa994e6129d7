"""The metrics, against examples worked out on paper."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextplace.evaluation.intervals import Bootstrap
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


def difference(rank, other, user, metric="acc@1"):
    return Bootstrap({"one": rank, "other": other}, user).difference("one", "other", metric)


def test_intervals_resample_users_not_cases():
    rank, other = np.repeat([1, MISS], 500), np.full(1000, MISS)
    for users in (25, 1000):  # nearly the binomial interval for that many trials
        mean, interval = difference(rank, other, np.arange(1000) * users // 1000)
        expected = 0.5 + np.array([-1.96, 1.96]) * np.sqrt(0.25 / users)
        assert mean == 0.5 and interval == pytest.approx(expected, abs=0.13 / np.sqrt(users))


def test_intervals_are_paired_and_need_twenty_users():
    rank = np.random.default_rng(0).integers(20, size=200)
    assert difference(rank, rank, np.arange(200) % 20, "mrr") == (0, [0, 0])
    assert difference(rank, rank, np.arange(200) % 19, "mrr") == (0, None)


def test_seeds_are_averaged_case_by_case():
    seeds = np.tile([[1, MISS], [MISS, 1]], 10)
    assert difference(seeds, np.full(20, MISS), np.arange(20)) == (0.5, [0.5, 0.5])
