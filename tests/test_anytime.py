"""The anytime protocol: its cases, its place in a default evaluation, and models of one's own under it."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from logs import frame, wandering

import nextplace
from nextplace import NextplaceError
from nextplace.evaluation import preparation
from nextplace.evaluation.preparation import make_split
from nextplace.models.counting import Markov

DAY = pd.Timedelta(days=1)
SHORT = wandering()
LONG = wandering(users=40).assign(time=lambda rows: rows.time[0] + (rows.time - rows.time[0]) * 30)


def asked(rows, **options):
    table = nextplace.evaluate(rows, "popular", protocol="anytime", **options).cases()
    return table[table.model == "popular"].reset_index(drop=True)


@pytest.mark.parametrize("days", [30, 2, 365])
def test_the_cases_are_the_active_users_next_check_ins_at_twenty_moments(days):
    found, expected = asked(LONG, settings={} if days == 30 else {"active_days": days}), set()
    for moment in pd.date_range(LONG.time[240], LONG.time[299] - 7 * DAY, 20).floor("s"):
        active = LONG.user[LONG.time.between(moment - days * DAY, moment, "left")]
        answers = LONG[(LONG.time >= moment) & LONG.user.isin(active)].drop_duplicates("user")
        expected |= {(row.user, moment, row.time, row.place) for row in answers.itertuples()}
    assert set(zip(found.user, found.as_of, found.time, found.place, strict=True)) == expected
    assert len(found) == len(expected) and found.as_of.is_monotonic_increasing


def test_a_short_log_is_asked_through_the_first_third_of_its_test_period():
    moments = asked(SHORT).as_of.unique()
    assert len(moments) == 20 and moments[0] == SHORT.time[240]
    assert abs(moments[-1] - moments[0] - (SHORT.time[299] - moments[0]) / 3) <= pd.Timedelta(seconds=1)


def test_one_row_dated_far_ahead_does_not_stretch_the_moments():
    stray = LONG[-1:].assign(user="stray", time=LONG.time[299] + 900 * DAY)
    assert asked(pd.concat([LONG, stray])).as_of.max() == LONG.time[299] - 7 * DAY


def test_no_training_row_is_an_answer_even_where_the_cut_falls_within_one_second():
    rows = frame(np.arange(70) % 7, np.arange(70) % 3, np.arange(70) // 5)[:66]
    split = make_split(rows, "anytime", {})
    assert split.checkins.time[51] == split.moments[0] and split.test[split.cases].all()


@pytest.mark.parametrize("time_known", [False, True])
def test_a_case_sees_what_came_before_its_moment(time_known):
    split = make_split(LONG, "anytime", {}, time_known=time_known)
    queries, time = split.queries(), split.checkins.time
    assert list(queries.now) == list(split.moments)
    assert list(np.searchsorted(split.log.timeline[0], queries.as_of)) == list(
        time.searchsorted(split.moments)
    )
    assert (queries.at == time[split.cases]).all() == time_known


def test_validation_and_tuning_do_without_the_test_part():
    other = pd.concat([LONG[:240], LONG[240:].assign(user="u1", place="p3")])
    pd.testing.assert_frame_equal(asked(LONG, validation=True), asked(other, validation=True))
    study = nextplace.tune(other, "fading", protocol="anytime", trials=2)
    again = nextplace.evaluate(LONG, "fading", protocol="anytime", validation=True, settings=study.settings)
    assert again.to_frame().mrr["fading"] == study.best.score


def test_new_only_keeps_the_first_visits_with_their_moments():
    every, first = asked(LONG), LONG.time[~LONG.duplicated(["user", "place"])]
    expected = every[every.time.isin(first)][["user", "as_of", "place"]]
    assert asked(LONG, new_only=True)[list(expected)].to_numpy().tolist() == expected.to_numpy().tolist()


def test_bands_of_silence_agree_with_the_cases():
    result = nextplace.evaluate(LONG, "markov", protocol="anytime", settings={"active_days": 365})
    cases = result.cases().query("model == 'markov'")
    last = [
        LONG.time[(LONG.user == case.user) & (LONG.time < case.as_of)].max() for case in cases.itertuples()
    ]
    names = ["under a day", "under a week", "under a month", "longer"]
    band = pd.cut((cases.as_of - pd.Series(last, cases.index)) / DAY, [0, 1, 7, 30, 999], labels=names)
    found = result.to_dict()["results"]["markov"]["silences"]
    assert list(found) == names
    for name, part in cases.groupby(band, observed=True):
        figures = [found[name][key] for key in ("cases", "mrr", "top_probability", "acc@1")]
        mrr, hits = (1 / part["rank"]).fillna(0).mean(), (part.place == part.predicted).mean()
        assert figures == pytest.approx([len(part), mrr, part.probability.mean(), hits])


@pytest.mark.parametrize("task", [{}, {"time_known": True}, {"new_only": True}, {"validation": True}])
def test_a_default_evaluation_gives_both_protocols_from_one_fit(task, monkeypatch):
    alone = [
        nextplace.evaluate(LONG, "markov", protocol=name, **task) for name in ("chronological", "anytime")
    ]
    fits = []
    monkeypatch.setattr(Markov, "fit", lambda self, training: fits.append(1))
    both = nextplace.evaluate(LONG, "markov", **task)
    assert len(fits) == 1 and alone[0].anytime is None
    for one, other in zip((both, both.anytime), alone, strict=True):
        pd.testing.assert_frame_equal(one.cases(), other.cases())
    assert json.loads(json.dumps(both.to_dict()))["anytime"]["fingerprint"] == alone[1].split.fingerprint
    assert alone[0].split.fingerprint != alone[1].split.fingerprint
    for shown in (str(both), both._repr_html_()):
        assert "straight after a check-in" in shown and "hours or days later" in shown


def test_a_log_with_no_such_case_still_gets_a_default_evaluation():
    strangers = frame(range(10), [0] * 10, range(10))
    result = nextplace.evaluate(strangers, "markov")
    assert result.anytime is None and "anytime was left out" in str(result)
    with pytest.raises(NextplaceError, match="checks in again"):
        nextplace.evaluate(strangers, "markov", protocol="anytime")


def test_a_default_evaluation_samples_the_cases_of_a_large_log(monkeypatch):
    monkeypatch.setattr(preparation, "MOST_BESIDE", 50)
    result, every = nextplace.evaluate(LONG, "popular"), asked(LONG)
    assert len(result.anytime.cases().merge(every)) == 50 and f"50 of {len(every)} cases" in str(result)


@pytest.mark.parametrize("protocol", [None, "anytime"])
@pytest.mark.parametrize("time_known", [False, True])
def test_a_class_is_shown_nothing_later_than_its_question(protocol, time_known):
    shown, questions = [], []  # outside the model, so that no copy of it can forget

    class Hoarder:
        def observe(self, checkins):
            shown.extend(checkins.time)

        def predict(self, question):
            shown.extend(question.history.time)
            assert max(shown) <= question.as_of
            assert set(LONG.time[240:][lambda time: time < question.as_of]) <= set(shown)
            questions.append(question)
            return [place for place, _ in Counter(reversed(question.places)).most_common()]

    result = nextplace.evaluate(LONG, Hoarder, protocol=protocol, time_known=time_known)
    assert len(questions) == len(asked(LONG)) + 60 * (protocol is None)
    assert {question.at is not None for question in questions} == {time_known}
    for each in filter(None, (result, result.anytime)):
        favourites = np.where(each.split.kinds <= 1, each.outcomes["favourites"].rank, 0)
        assert list(each.outcomes["Hoarder"].rank) == list(favourites)


def test_exported_cases_carry_their_moments_and_come_back(tmp_path):
    cases = nextplace.export_cases(LONG, tmp_path, protocol="anytime")
    assert list(cases.log_rows) == list(LONG.time.searchsorted(cases.as_of)) and "at" not in cases
    last = [LONG.place[LONG.user == case.user].iloc[case.user_rows - 1] for case in cases.itertuples()]
    lists = {"mine": cases.assign(rank=1, place=last)}
    figures = nextplace.evaluate(LONG, [], protocol="anytime", answers=lists).to_frame()["acc@1"]
    assert figures["mine"] == figures["stay-put"] > 0
