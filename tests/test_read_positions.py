"""GPS fixes become stays, and stays become places, with no knowledge of what comes later."""

import numpy as np
import pandas as pd
import pytest

import nextplace
from nextplace import NextplaceError
from nextplace.data.geography import haversine_km
from nextplace.log import Log
from nextplace.readers import read_later
from nextplace.readers.gps.stays import PLACE_KM, STAY_SECONDS, settle

START = 1_700_000_000
HOME, WORK, GYM = (48.2, 16.37), (48.23, 16.41), (48.19, 16.42)


def track(stops, user="a", seed=0, start=START):
    """A fix a minute with 15 m of noise: an hour at each stop, and ten minutes on the way to the next."""
    legs = [np.linspace(a, b, 12)[1:-1] for a, b in zip(stops, stops[1:] + stops[-1:], strict=True)]
    path = np.concatenate(
        [part for stop, leg in zip(stops, legs, strict=True) for part in ([stop] * 60, leg)]
    )
    lat, lon = (path + np.random.default_rng(seed).normal(0, 0.00014, path.shape)).T
    return pd.DataFrame({"uid": user, "lat": lat, "lng": lon, "datetime": start + 60 * np.arange(len(path))})


def test_a_track_becomes_its_stops():
    stops = [HOME, WORK, GYM, HOME, WORK]
    fixes = track(stops)
    fixes.loc[30, "lat"] += 0.05  # a stray fix
    checkins = nextplace.read(fixes)
    visits = checkins.to_frame()
    assert pd.factorize(visits.place)[0].tolist() == [0, 1, 2, 0, 1]
    assert haversine_km(visits.lat, visits.lon, *np.transpose(stops)).max() < 0.03
    assert checkins.time.tolist() == [START + 4200 * n + STAY_SECONDS for n in range(5)]
    assert len(checkins) + sum(checkins.dropped.values()) == len(fixes)


def test_a_device_that_sleeps_indoors_still_gives_its_stays():
    fixes = track([HOME, WORK, GYM])
    assert len(nextplace.read(fixes.drop(range(72, 130)))) == 3


def test_the_future_changes_no_visit_or_place():
    fixes = pd.concat([track([HOME, WORK, HOME]), track([WORK, GYM, HOME], "b", seed=1, start=START + 7)])
    whole = nextplace.read(fixes).to_frame()
    assert whole.place.nunique() == 3
    for cut in START + np.random.default_rng(0).integers(700, 12_000, 15):
        early = nextplace.read(fixes[fixes.datetime <= cut]).to_frame()
        known = whole[whole.time <= pd.Timestamp(cut - 60, unit="s", tz="UTC")]
        pd.testing.assert_frame_equal(early[: len(known)], known)
        pd.testing.assert_frame_equal(early, whole[: len(early)])


def test_later_positions_land_in_the_same_places():
    first = nextplace.read(track([HOME, WORK]))
    log = Log(first)
    home, work = first.to_frame().place
    later = read_later(track([WORK, GYM, HOME], seed=2, start=START + 86_400), log).to_frame().place.tolist()
    assert (later[0], later[2]) == (work, home)
    assert later[1] not in (home, work)
    single = [{"user": "b", "time": START, "lat": HOME[0] + 0.0005, "lon": HOME[1]}]
    assert read_later(single, log, strict=True).places.ids.tolist() == [home]


def test_sparse_positions_are_each_a_visit_and_join_listed_places():
    rows = pd.DataFrame([HOME, WORK, HOME], columns=["lat", "lon"]).assign(time=START + 7200 * np.arange(3))
    checkins = nextplace.read(rows, places=[{"place": "office", "lat": WORK[0] + 0.0003, "lon": WORK[1]}])
    assert checkins.to_frame().place.tolist() == ["geo:48.2000_16.3700", "office", "geo:48.2000_16.3700"]
    assert checkins.time.tolist() == rows.time.tolist()
    with pytest.raises(NextplaceError, match="no user column"):  # it may be several people's
        nextplace.read(rows.assign(phone=["a", "b", "c"]))


@pytest.mark.parametrize("centre", [HOME, (0.5, 180), (-89.98, 0)])
def test_each_visit_joins_the_nearest_earlier_place_in_reach(centre):
    lat, lon = (centre + np.random.default_rng(0).normal(0, 0.004, (400, 2))).T
    lon = (lon + 180) % 360 - 180
    founders, expected = [], []
    for visit in range(len(lat)):
        km = haversine_km(lat[visit], lon[visit], lat[founders], lon[founders])
        if not (km < PLACE_KM).any():
            founders.append(visit)
        expected.append(founders[km.argmin() if (km < PLACE_KM).any() else -1])
    assert settle(lat, lon, np.empty(0), np.empty(0)).tolist() == expected


def test_later_fixes_and_other_people_do_not_turn_visits_into_a_track():
    sparse = pd.DataFrame([HOME, HOME, WORK], columns=["lat", "lng"])
    sparse = sparse.assign(uid="a", datetime=START + 7200 * np.arange(3))
    alone = nextplace.read(sparse).to_frame()
    for user in "ab":
        both = nextplace.read(pd.concat([sparse, track([GYM, HOME], user, start=START + 86_400)])).to_frame()
        pd.testing.assert_frame_equal(both[:3], alone)
        assert both.place[3:].nunique() == 2
