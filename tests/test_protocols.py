"""Which rows become cases, and what each case may see."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from logs import START, frame, wandering

import nextplace
from nextplace import NextplaceError
from nextplace.evaluation.preparation import make_split
from nextplace.evaluation.split import KINDS

NEW_YORK = Path(os.environ.get("NEXTPLACE_DATA", "data")) / "foursquare-nyc-getnext.csv.gz"


def split_of(rows, protocol="chronological", **task):
    return make_split(rows, protocol, {}, **task)


def answers(rows, model, **options):
    table = nextplace.evaluate(rows, model, **options).cases()
    return table[table.model == model].reset_index(drop=True)


@pytest.mark.parametrize(("size", "known"), [(10, 8), (14, 11), (15, 12), (299, 239)])
def test_chronological_tests_every_row_after_the_first_four_fifths(size, known):
    split = split_of(wandering()[:size])
    assert list(split.cases) == list(range(known, size))
    assert list(split.train ^ split.validation) == [True] * known + [False] * (size - known)
    assert len(split.training().log) == known


def test_chronological_drops_duplicates_and_keeps_ties_in_file_order():
    rows = frame(0, [9, 8, *range(8), 0], [20, 20, *range(8), 0])
    assert list(answers(rows, "popular").place) == ["p9", "p8"]
    assert list(nextplace.evaluate(rows, "popular").to_dict()["removed"].values()) == [1]


def test_slices_say_what_the_true_place_is_to_the_user():
    split = split_of(frame([0] * 19 + [1], [0, 1] * 8 + [1, 0, 2, 0], range(20)))
    assert [KINDS[kind] for kind in split.kinds] == ["repeat", "revisit", "first visit", "new user"]


def test_others_later_check_ins_count_only_when_the_time_is_known():
    # After u0 leaves p0, a crowd goes to p1, and u0 follows.
    rows = frame([0, *range(1, 9), 0], [0] + [1] * 9, range(10))
    assert list(answers(rows, "popular").predicted) == ["p1", "p0"]
    assert pd.isna(answers(rows, "popular")["rank"][1])
    assert list(answers(rows, "popular", time_known=True)["rank"]) == [1, 1]


def test_at_the_same_second_only_the_users_own_earlier_rows_count():
    rows = frame([0] * 12 + [1, 1, 2], [0] * 12 + [5, 6, 5], [*range(12), 20, 20, 20])
    found = answers(rows, "favourites", time_known=True)
    assert list(found.predicted) == ["p0", "p5", "p0"]
    assert found["rank"].isna().all()


def test_a_listed_place_exists_before_its_first_check_in():
    rows = frame(0, [0] * 4 + [1], range(5))
    listed = nextplace.read(rows, places=pd.DataFrame({"place": ["p1"], "lat": [48.3], "lon": [16.4]}))
    assert pd.isna(answers(rows, "favourites")["rank"][0])
    assert answers(listed, "favourites")["rank"][0] == 2


def test_the_targets_clock_is_the_users_last_known_one():
    split = split_of(frame(0, [0] * 5, range(5), utc_offset_minutes=[60] * 4 + [540]))
    assert list(split.log.ask_before(split.cases, True).offset) == [60]


def test_a_fact_that_a_test_row_adds_to_an_old_place_stays_hidden():
    split = split_of(frame(0, [0, 1, 0, 1, 0], range(5), category=["", "bar", "", "bar", "cafe"]))
    assert list(split.training().log.places.category_names(np.arange(2))) == ["", "bar"]


def test_the_validation_split_holds_no_test_row():
    split = split_of(wandering(), validation=True)
    assert len(split.checkins) == 240 and list(split.cases) == list(range(216, 240))
    assert len(split.training().log) == 216


def test_new_only_tests_first_visits_among_new_places():
    rows = wandering()
    first = rows[~rows.duplicated(["user", "place"]) & rows.duplicated("user") & (rows.index >= 240)]
    found = answers(rows, "favourites", new_only=True)
    assert list(found.time) == list(first.time) and found["rank"].notna().any()
    for case in found.itertuples():
        assert case.predicted not in set(rows.place[(rows.user == case.user) & (rows.time < case.time)])
    with pytest.raises(NextplaceError, match="No case is a first visit"):
        split_of(frame(0, [0] * 10, range(10)), new_only=True)


def test_the_fingerprint_follows_the_questions_not_the_file():
    rows = wandering()
    same = [rows, rows[::-1], pd.concat([rows, rows[:5]])]
    assert len({split_of(each).fingerprint for each in same}) == 1
    moved = rows.assign(place=[*rows.place[:-1], "elsewhere"])
    others = [split_of(rows), split_of(moved), split_of(rows, time_known=True), split_of(rows, new_only=True)]
    assert len({split.fingerprint for split in others}) == 4


@pytest.mark.parametrize(
    ("protocol", "task", "released"),
    [
        ("chronological", {}, "0fba2f201066daf9"),
        ("chronological", {"time_known": True}, "3f58e1e552864715"),
        ("chronological", {"new_only": True, "validation": True}, "8c9c9bab99d2c104"),
        ("getnext", {}, "a6ffc030a6b17233"),
        ("mactp", {}, "1c69e7b90324444b"),
        ("eagru", {}, "c68830806b9929c8"),
    ],
)
def test_fingerprints_are_those_of_the_first_release(protocol, task, released):
    assert split_of(wandering(rows=900), protocol, **task).fingerprint == released


@pytest.mark.parametrize(
    "time", ["2024-03-04 15:00", "2024-03-04T14:00Z", "2024-03-04 22:30+09:00", START + pd.Timedelta(hours=6)]
)
def test_the_test_part_starts_at_a_time_on_the_logs_own_clock(time):
    rows = frame(0, [0] * 20, range(20), utc_offset_minutes=[60, 540] + [60] * 18)
    assert list(split_of(rows, test_from=time).cases) == list(range(6, 20))
    assert split_of(rows, "anytime", test_from=time).moments[0] == rows.time[6].timestamp()


def test_a_split_column_is_followed_on_request_and_otherwise_mentioned():
    rows = frame(
        0, np.arange(20) % 3, range(20), split=np.repeat(["train", "validation", "test"], [8, 2, 10])
    )
    unused, used = split_of(rows), split_of(rows, test_from="split")
    assert (
        len(unused.cases) == 4
        and 'was not used. To test on its test rows, give test_from="split"' in unused.notes[0]
    )
    assert (used.train.sum(), used.validation.sum(), len(used.cases), used.notes) == (8, 2, 10, ())
    shuffled = rows.assign(split=["train", "test"] * 10)
    result = nextplace.evaluate(shuffled, "popular", test_from="split")
    assert result.anytime is None and "not by time" in str(result) and result.split.validation.sum() == 1


@pytest.mark.parametrize(
    ("protocol", "time", "message"),
    [
        ("chronological", "2030-01-01", "test_from leaves nothing to test. .* from 2024-03-04 08:00 to"),
        ("anytime", "2020-01-01", "nothing to train on"),
        ("chronological", "soon", "Cannot read the time"),
        ("chronological", "split", "no split column"),
        ("getnext", "2024-03-05", "makes its own split"),
    ],
)
def test_a_start_that_cannot_work_is_refused(protocol, time, message):
    with pytest.raises(NextplaceError, match=message):
        split_of(frame(0, [0] * 50, range(50)), protocol, test_from=time)


def test_getnext_follows_the_files_split_and_sessions():
    sessions = [  # user, places, part
        (0, [0, 1, 2], "train"),
        (1, [3], "train"),
        (0, [1, 2], "val"),
        (0, [0, 2, 1], "test"),  # the one case
        (0, [2], "test"),  # its last row is also its first
        (0, [1, 0], "test"),  # p0 only ever opened a training session
        (1, [1, 2], "test"),  # and so did u1
    ]
    user, place, part, session = zip(
        *((who, p, part, f"s{n}") for n, (who, places, part) in enumerate(sessions) for p in places),
        strict=True,
    )
    split = split_of(frame(user, place, range(len(user)), split=part, session=session), "getnext")
    assert list(split.cases) == [8]
    assert list(np.flatnonzero(split.train & split.targets)) == [1, 2]
    assert list(np.flatnonzero(split.validation)) == [4, 5]
    assert list(split.removed.values()) == [2] and not split.notes


def test_getnext_makes_its_own_split_and_sessions():
    # u0 has 100 rows. A gap of exactly 24 hours continues a session, and a longer one starts the next.
    gaps = np.ones(100)
    gaps[[93, 96, 97, 98]] = [24.01, 25, 25, 24]
    rare_place, rare_user = frame(0, [7] * 9, np.arange(9) + 0.3), frame(1, [0] * 9, np.arange(9) + 0.6)
    split = split_of(
        pd.concat([frame(0, np.arange(100) % 2, gaps.cumsum()), rare_place, rare_user]), "getnext"
    )
    assert list(split.removed.values()) == [9, 9, 1, 0]
    assert (split.train.sum(), split.validation.sum()) == (80, 10)
    assert list(split.cases) == [92, 95, 98]  # row 96 was alone, so row 99 became 98


def test_getnext_filters_places_before_users():
    # u1 has ten check-ins only while the rare p7 counts.
    rows = [frame(0, np.arange(100) % 2, range(100)), frame(1, [0] * 9 + [7], np.arange(10) + 0.5)]
    assert list(split_of(pd.concat(rows), "getnext").removed.values())[:2] == [1, 9]


def test_getnext_says_when_a_split_is_not_by_time_or_not_understood():
    rows = frame(0, [0] * 6, range(6), session=list("aabbcc"))
    assert (
        "not by time"
        in split_of(rows.assign(split=np.repeat(["train", "test", "train"], 2)), "getnext").notes[0]
    )
    with pytest.raises(NextplaceError, match="'holdout'"):
        split_of(rows.assign(split=["train"] * 4 + ["holdout"] * 2), "getnext")


def test_a_protocol_that_leaves_nothing_says_what_it_removed():
    with pytest.raises(NextplaceError, match="removed 20 check-ins: place has under 10"):
        split_of(frame(0, range(20), range(20)), "getnext")


@pytest.mark.skipif(not NEW_YORK.exists(), reason="NEXTPLACE_DATA does not hold the GETNext New York file")
def test_the_new_york_benchmark_has_1348_cases():
    assert len(split_of(NEW_YORK, "getnext").cases) == 1348


def test_geolife_scores_the_marked_test_rows_with_and_without_the_shared_id():
    places = ["7"] * 6 + ["7", "7", "1", "1", "1", "7"]
    rows = frame(0, range(12), range(12)).assign(
        place=places, split=["train"] * 5 + ["validation"] + ["test"] * 6, scored=[0] * 7 + [1] * 5
    )
    summary = nextplace.evaluate(rows, "stay-put", protocol="geolife").to_dict()
    figures = summary["results"]["stay-put"]
    assert (summary["cases"], figures["acc@1"], figures["acc@1_without_shared_id"]) == (5, 0.6, 0.2)
    with pytest.raises(nextplace.NextplaceError, match="no scored column"):
        nextplace.evaluate(rows.drop(columns="scored"), "stay-put", protocol="geolife")
