"""GPS fixes become stays, and stays become places, with no knowledge of what comes later."""

import numpy as np
import pandas as pd
import pytest

import nextplace
from nextplace import NextplaceError
from nextplace.data.geography import haversine_km
from nextplace.log import Log
from nextplace.readers import read_later
from nextplace.readers.gps.places import PLACE_KM, settle
from nextplace.readers.gps.stays import STAY_SECONDS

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


def along(points, minutes, **more):
    """One person's positions, at these minutes."""
    frame = pd.DataFrame(points, columns=["lat", "lon"])
    return frame.assign(user="a", time=START + (60 * np.asarray(minutes)).astype(int), **more)


def north(km):
    return HOME[0] + km / 111.2, HOME[1]


def stays(rows, **options):
    """Each visit's minute and km north of home."""
    visits = read_later(rows, Log(nextplace.simulate(1, 20, 1)), positions="track", **options)
    km = (visits.places.lat[visits.place_code] - HOME[0]) * 111.2
    return list(zip(((visits.time - START) // 60).tolist(), km.round().tolist(), strict=True))


@pytest.mark.parametrize(
    ("km", "minutes", "expected"),
    [
        ([49.9, 50, 50.3], [0, 1, 480], [(480, 50)]),  # walks indoors, and is next seen around the corner
        ([49.9, 50, 62], [0, 1, 40], []),  # walks into the metro
        ([49, 50, 50.3], [0, 1, 480], [(480, 50)]),  # drives into a garage
        ([48, 50, 55], [0, 1, 480], []),  # the battery dies on a train
        ([50, 70, 74, 99], [0, 30, 60, 90], []),  # slow traffic, sampled every half hour
        ([50, 50, 50], [0, 30, 60], [(30, 50)]),
    ],
)
def test_a_silence_is_judged_by_the_speed_before_it_and_where_it_ends(km, minutes, expected):
    assert stays(along(list(map(north, km)), minutes)) == expected


def test_a_fix_is_allowed_its_stated_error():
    points = list(map(north, [50, 50.15] * 6))
    assert stays(along(points, range(12))) == []
    assert stays(along(points, range(12), accuracy=180)) == [(10, 50)]
    assert stays(along(points[:1] * 12, range(12), accuracy=2000)) == []
    assert stays(along(points, range(12), accuracy=180, place=None, end=None)) == [(10, 50)]


@pytest.mark.parametrize("step", [1, 5, 15, 30])
def test_a_track_is_one_at_any_usual_rate(step):
    fixes = track([HOME, WORK, GYM])[::step]
    checkins = nextplace.read(fixes.assign(datetime=fixes.datetime + np.arange(len(fixes)) % 3 * step))
    assert (checkins.reading["positions_judged"], len(checkins)) == ("track", 3)


def test_check_ins_with_only_positions_are_visits():
    rows = nextplace.simulate(20, 50, 1000).to_frame()[["user", "time", "lat", "lon"]]
    checkins = nextplace.read(rows)
    assert (checkins.reading["positions_judged"], len(checkins)) == ("visits", 1000)


def test_the_decision_holds_for_later_rows_and_an_option_overrules_it():
    sparse, dense = along([HOME, WORK], [9000, 9100]), track([GYM], start=START + 86_400)

    def later(first, rows, **options):
        return len(read_later(rows, Log(first), remembered=first.reading, **options))

    assert later(nextplace.read(track([HOME])), sparse) == 0
    assert later(nextplace.read(track([HOME])), sparse, positions="visits") == 2
    assert later(nextplace.read(sparse), dense) == len(dense)
    assert later(nextplace.read(dense, positions="visits"), dense) == len(dense)
    named = sparse.assign(place=["home", "work"])
    assert later(nextplace.read(named), dense) == 1
    assert later(nextplace.read(named, positions="track"), dense[:1]) == 0
    assert "--positions" not in str(nextplace.inspect(sparse))
    assert "read as visits" in str(nextplace.inspect(sparse))
