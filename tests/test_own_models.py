"""A researcher's own model: as a class, and through exported cases."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from logs import frame, wandering

import nextplace
from nextplace import NextplaceError
from nextplace.evaluation.custom_models import backtest_custom
from nextplace.evaluation.preparation import make_split

LOG = wandering()
TINY = frame(0, [0, 1, 2, 3] * 2 + [1, 2], range(10))  # the cases are p1, then p2


class Habits:
    """`favourites` without its filling."""

    def predict(self, question):
        return [place for place, _ in Counter(reversed(question.places)).most_common()]


def saying(answer):
    return type("Mine", (), {"predict": lambda self, question: answer})


def ranks(result, name):
    return list(result.outcomes[name].rank)


@pytest.mark.parametrize("time_known", [False, True])
def test_a_class_scores_like_the_built_in_model_that_it_copies(time_known):
    result = nextplace.evaluate(LOG, Habits, time_known=time_known)
    returns = result.split.kinds <= 1
    assert ranks(result, "Habits") == list(np.where(returns, ranks(result, "favourites"), 0))
    assert result.to_dict()["results"]["Habits"]["calibration_error"] is None


@pytest.mark.parametrize("time_known", [False, True])
def test_a_class_is_shown_all_of_the_past_and_none_of_the_future(time_known):
    class Hoarder:
        """Remembers everything that it is ever shown."""

        def fit(self, checkins):
            assert list(checkins.time) == list(LOG.time[:240]) and checkins.validation.sum() == 24
            self.seen, self.asked = set(checkins.time), []

        def observe(self, checkins):
            self.seen |= set(checkins.time)

        def predict(self, question):
            self.seen |= set(question.history.time)
            own = LOG[LOG.user == question.user]
            past, target = own[: len(question.places)], own.index[len(question.places)]
            until = target if time_known or past.empty else past.index[-1] + 1
            assert self.seen == set(LOG.time[: max(until, 240)])
            assert question.places == list(question.history.place) == list(past.place)
            assert question.at == (LOG.time[target] if time_known else None)
            assert all(column.base is None for column in question._columns.values())
            self.asked.append(target)
            return []

    model = Hoarder()
    backtest_custom(model, [make_split(LOG, "chronological", {}, time_known=time_known)], seed=0)
    assert sorted(model.asked) == list(range(240, 300))


def test_an_object_keeps_nothing_from_an_evaluation():
    class Remembers(Habits):
        def observe(self, checkins):
            self.seen = checkins

    model = Remembers()
    nextplace.evaluate(LOG, model, time_known=True)
    assert vars(model) == {}


def test_repeats_are_passed_over_and_unknown_places_are_wrong_guesses():
    assert ranks(nextplace.evaluate(TINY, saying(["p1", "p1", "moon", "mars", "p2"])), "Mine") == [1, 4]
    assert ranks(nextplace.evaluate(TINY, saying([*map(str, range(99)), "p1", "p2"])), "Mine") == [100, 0]
    assert ranks(nextplace.evaluate(TINY.assign(place=TINY.place.str[1:]), saying([2, 1])), "Mine") == [2, 1]


def test_probabilities_give_the_order_and_the_calibration():
    result = nextplace.evaluate(TINY, saying({"p1": 0.2, "p2": 0.7}))
    assert ranks(result, "Mine") == [2, 1]
    assert result.to_dict()["results"]["Mine"]["calibration_error"] == pytest.approx((0.7 + 0.3) / 2)


def test_a_series_is_ids_or_numbers_by_place():
    rows = TINY.assign(place=TINY.place.str[1:])
    assert ranks(nextplace.evaluate(rows, saying(pd.Series([2, 1]))), "Mine") == [2, 1]
    assert ranks(nextplace.evaluate(rows, saying(pd.Series({"1": 0.2, "2": 0.7}))), "Mine") == [2, 1]
    with pytest.raises(NextplaceError, match="If these are scores"):  # and not a list of the ids 2 and 1
        nextplace.evaluate(rows, saying(pd.Series(["3", "3", "0"]).value_counts()))


def test_a_place_that_does_not_exist_yet_earns_nothing():
    rows, guesses = frame(0, [0] * 12 + [0, 1, 1], range(15)), saying(["p1", "p0"])
    assert ranks(nextplace.evaluate(rows, guesses), "Mine") == [1, 0, 1]
    listed = nextplace.read(rows, places=pd.DataFrame({"place": ["p1"], "lat": [48.3], "lon": [16.4]}))
    assert ranks(nextplace.evaluate(listed, guesses), "Mine") == [2, 1, 1]


def test_places_that_the_question_rules_out_are_passed_over():
    rows = frame([1, 0, 0, 0, 0], [2, 1, 0, 1, 2], range(5))
    assert ranks(nextplace.evaluate(rows, saying(["p0", "p1", "p2"]), new_only=True), "Mine") == [1]
    split = replace(make_split(TINY, "chronological", {}), candidates=np.array([[3, 1, -1], [2, 0, 1]]))
    assert list(backtest_custom(saying(["moon", "p0", "p1", "p2"])(), [split], 0)[0].rank) == [1, 3]
    assert split.candidate_ids(0) == ["p1", "p3"]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("p1", "not a str"),
        (None, "not a NoneType"),
        ({"p1"}, "not a set"),
        ({"p1": 3}, "from 0 to 1"),
        ([0], "'p0'"),
    ],
)
def test_a_wrong_kind_of_answer_is_explained(answer, message):
    with pytest.raises(NextplaceError, match=message):
        nextplace.evaluate(TINY, saying(answer))


@pytest.mark.parametrize("time_known", [False, True])
def test_exported_cases_score_like_the_same_model_as_a_class(time_known, tmp_path):
    nextplace.export_cases(LOG, tmp_path, time_known=time_known)
    log, cases = (
        pd.read_csv(tmp_path / "log.csv"),
        pd.read_csv(tmp_path / "cases.csv", dtype={"fingerprint": str}),
    )
    assert "place" not in cases and ("at" in cases) == time_known
    assert log.split.value_counts().to_dict() == {"train": 216, "validation": 24, "test": 60}
    lists = []
    for case in cases.itertuples():
        history = log[log.user == case.user][: case.user_rows]
        assert case.log_rows == (240 + case.case if time_known or history.empty else history.index[-1] + 1)
        best = Counter(reversed(list(history.place))).most_common()
        lists += [(case.fingerprint, case.case, rank, place) for rank, (place, _) in enumerate(best, 1)]
    pd.DataFrame(lists[::-1], columns=["fingerprint", "case", "rank", "place"]).to_csv(tmp_path / "lists.csv")

    result = nextplace.evaluate(LOG, Habits, time_known=time_known, answers={"mine": tmp_path / "lists.csv"})
    assert ranks(result, "mine") == ranks(result, "Habits")
    with pytest.raises(NextplaceError, match="answers other cases"):
        nextplace.evaluate(LOG, [], time_known=not time_known, answers={"mine": tmp_path / "lists.csv"})
    with pytest.raises(NextplaceError, match="new or empty folder"):
        nextplace.export_cases(LOG, tmp_path)


@pytest.mark.parametrize("ids", [("007", "7"), ("-x", "=y"), ("a,b", "é")])
def test_ids_survive_the_trip(ids, tmp_path):
    rows = TINY.replace({"place": dict(zip(("p1", "p2"), ids, strict=True))})
    cases = nextplace.export_cases(rows, tmp_path)
    truth = list(pd.read_csv(tmp_path / "log.csv", dtype=str).place[-2:])
    cases.assign(rank=1, place=truth).to_csv(tmp_path / "lists.csv")
    assert ranks(nextplace.evaluate(rows, [], answers={"mine": tmp_path / "lists.csv"}), "mine") == [1, 1]


def test_the_end_of_a_stay_is_not_exported(tmp_path):
    stays = nextplace.read(TINY.assign(end=TINY.time + pd.Timedelta(minutes=50)))
    nextplace.export_cases(stays, tmp_path)
    assert "end" in stays.to_frame() and "end" not in pd.read_csv(tmp_path / "log.csv")


def test_sampled_candidates_are_exported(tmp_path):
    cases = nextplace.export_cases(nextplace.simulate(30, 400, 3000), tmp_path, protocol="eagru")
    offered, log = pd.read_csv(tmp_path / "candidates.csv"), pd.read_csv(tmp_path / "log.csv")
    truth = log[log.split == "test"].place.reset_index(drop=True)
    assert (offered.place == offered.case.map(truth)).groupby(offered.case).sum().tolist() == [1] * len(cases)
    assert offered.equals(offered.sort_values(["case", "place"]))


@pytest.fixture
def lists(tmp_path):
    return nextplace.export_cases(TINY, tmp_path).assign(rank=1, place=["p1", "p2"])


def test_a_missing_answer_is_a_miss(lists, caplog):
    figures = nextplace.evaluate(TINY, [], answers={"mine": lists[1:], "none": lists[:0]}).to_frame()
    assert list(figures["acc@10"][:2]) == [0.5, 0] and figures.fit_seconds[:2].isna().all()
    assert "no list for 1 of 2 cases" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lists: lists.drop(columns="fingerprint"), "no column 'fingerprint'"),
        (lambda lists: lists.assign(fingerprint=[lists.fingerprint[0], "0123"]), "fingerprint is '0123'"),
        (lambda lists: lists.assign(case=[1, 2]), "from 0 to 1"),
        (lambda lists: lists.assign(rank="first"), "a number for `rank`"),
        (lambda lists: lists.assign(case=0), "one rank twice"),
    ],
)
def test_bad_lists_are_refused(lists, change, message):
    with pytest.raises(NextplaceError, match=message):
        nextplace.evaluate(TINY, [], answers={"mine": change(lists)})


NUMBERED = TINY.assign(user=111, place=TINY.place.str[1:].astype(int))


def test_a_class_gets_integer_ids_as_integers():
    class Joins:
        def fit(self, checkins):
            assert len(checkins.merge(NUMBERED[["user", "place"]].drop_duplicates())) == len(checkins)

        observe = fit

        def predict(self, question):
            self.fit(question.history)
            assert type(question.user) is int and question.user == 111
            assert question.places[:3] == [0, 1, 2] and question.candidates in ([1, 3], [0, 1, 2])
            return question.history.place[question.history.place.isin([2, 1])]

    split = make_split(NUMBERED, "chronological", {})
    sampled = replace(split, candidates=np.array([[3, 1, -1], [2, 0, 1]]))
    assert list(backtest_custom(Joins(), [sampled], seed=0)[0].rank) == [1, 2]


def test_numbers_by_integer_place_are_not_taken_for_ids():
    assert ranks(nextplace.evaluate(NUMBERED, saying(pd.Series({1: 0.2, 2: 0.7}))), "Mine") == [2, 1]
    with pytest.raises(NextplaceError, match="If these are scores"):
        nextplace.evaluate(NUMBERED, saying(NUMBERED.place.value_counts()))
