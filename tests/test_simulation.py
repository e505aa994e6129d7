"""The simulated city."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nextplace
from nextplace import NextplaceError


@pytest.fixture(scope="module")
def city():
    return nextplace.simulate()


def test_the_seed_decides_the_city():
    one, same, other = (nextplace.simulate(20, 50, 500, seed).to_frame() for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(one, same)
    assert not one.equals(other)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(1, 60), st.integers(20, 500), st.integers(1, 3000))
def test_any_size_gives_exactly_the_check_ins_asked_for(users, places, checkins):
    rows = nextplace.simulate(users, places, checkins).to_frame()
    assert len(rows) == checkins and rows.user.nunique() <= users and rows.place.nunique() <= places
    assert rows.time.is_monotonic_increasing and not rows.duplicated(["user", "time"]).any()


def test_people_have_one_home_and_work_on_weekday_mornings(city):
    rows = city.to_frame()
    local = (rows.time + pd.to_timedelta(rows.utc_offset_minutes, "min"))[rows.category == "Office"].dt
    assert (rows[rows.category == "Home"].groupby("user").place.nunique() == 1).all()
    assert (local.day_of_week < 5).mean() > 0.95 and local.hour.between(7, 10).mean() > 0.9


def test_people_explore_and_activity_has_a_long_tail(city):
    late = ~city.to_frame().duplicated(["user", "place"])[len(city) // 2 :]
    assert 0.05 < late.mean() < 0.3
    assert np.bincount(city.user_code).max() > 10 * np.median(np.bincount(city.user_code))


def test_friends_share_more_places_than_strangers(city):
    visited = (
        pd.crosstab(city.user_code, city.place_code).reindex(range(len(city.users)), fill_value=0).to_numpy()
        > 0
    )
    one, friend = city.friends.T
    stranger = np.random.default_rng(0).permutation(friend)
    assert (visited[one] & visited[friend]).sum() > 1.5 * (visited[one] & visited[stranger]).sum()


@pytest.mark.parametrize("size", [{"users": 0}, {"places": 19}, {"checkins": 10**9}])
def test_impossible_sizes_are_refused(size):
    with pytest.raises(NextplaceError, match=f"{next(iter(size))} must be from"):
        nextplace.simulate(**size)
