"""Tuning: validation data only, a time budget, and resuming."""

import itertools

import pandas as pd
import pytest
from logs import wandering

import nextplace
from nextplace import NextplaceError
from nextplace.experiments.tuning import search
from nextplace.experiments.tuning.space import propose, search_space
from nextplace.experiments.tuning.study import save_study
from nextplace.models import MODELS, model_type
from nextplace.models.counting import MarkovSettings

LOG = wandering(rows=600)


@pytest.fixture
def tune(monkeypatch):
    space = {"session_gap_hours": (0.5, 48.0), "frozen": [False, True]}
    monkeypatch.setattr(MarkovSettings, "SEARCH", space, raising=False)
    return lambda rows=LOG, **options: nextplace.tune(rows, "markov", **{"trials": 4} | options)


def course(study):
    return [(trial.number, trial.settings, trial.score) for trial in study.trials]


def test_the_defaults_come_first_and_the_best_score_can_be_repeated(tune):
    study = tune(trials=8, metric="acc@5")
    assert study.trials[0].settings == {"session_gap_hours": 24, "frozen": False}
    assert study.best.score == max(trial.score for trial in study.trials) > min(t.score for t in study.trials)
    again = nextplace.evaluate(LOG, "markov", settings=study.settings, validation=True)
    assert again.to_frame()["acc@5"]["markov"] == study.best.score
    assert str(study).endswith(f"'markov', settings={study.settings!r}") and "--" not in str(study)


def test_the_test_part_has_no_say(tune):
    other_future = pd.concat([LOG[:480], LOG[480:].assign(user="u1", place="p3")])
    assert course(tune(other_future)) == course(tune())


def test_a_resumed_search_equals_an_unbroken_one(tune, tmp_path):
    first = tune(trials=13, study=tmp_path / "study.json")
    resumed = tune(trials=18, study=tmp_path / "study.json")
    assert resumed.trials[:13] == first.trials  # timings included, so none ran again
    assert course(resumed) == course(tune(trials=18))


def test_no_trial_starts_after_the_budget(tune, monkeypatch):
    clock = itertools.count(step=25)
    monkeypatch.setattr(search, "monotonic", lambda: next(clock))
    assert len(tune(minutes=1, trials=50).trials) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rows": LOG.assign(place=["p9", *LOG.place[1:]])}, "different data"),
        ({"time_known": True}, "another task"),
        ({"metric": "acc@1"}, "the metric 'mrr'"),
        ({"settings": {"frozen": True}}, "other fixed settings"),
    ],
)
def test_another_search_is_not_resumed(tune, tmp_path, change, message):
    tune(trials=1, study=tmp_path / "study.json")
    before = (tmp_path / "study.json").read_bytes()
    with pytest.raises(NextplaceError, match=message):
        tune(study=tmp_path / "study.json", **change)
    assert (tmp_path / "study.json").read_bytes() == before


def test_a_study_from_an_earlier_release_is_refused_as_such(tune, tmp_path):
    save_study(tune(trials=1).model_copy(update={"version": 1, "data": "0"}), tmp_path / "study.json")
    with pytest.raises(NextplaceError, match="an earlier release"):
        tune(study=tmp_path / "study.json")


def test_a_file_that_is_no_study_is_left_alone(tune, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(NextplaceError, match="not a study"):
        tune(study=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


def test_a_failed_trial_does_not_end_the_search(tune, monkeypatch):
    monkeypatch.setattr(MarkovSettings, "SEARCH", {"smoothing": [1.0, 5.0]})
    study = tune(trials=12)
    assert {trial.score is None for trial in study.trials} == {True, False}
    assert study.settings == {"smoothing": 1} and "failed" in str(study)


def test_fixed_settings_stay_fixed(tune):
    study = tune(settings={"frozen": "true"})
    assert list(study.space) == ["session_gap_hours"] and study.settings["frozen"] is True
    with pytest.raises(NextplaceError, match="no setting left"):
        nextplace.tune(LOG, "popular")


@pytest.mark.parametrize("name", MODELS)
def test_every_declared_space_gives_valid_settings(name):
    kind = model_type(name).settings_type
    space = search_space(kind)
    for number in range(5):
        proposal = propose(space, [], 0, number)
        assert kind.parse(proposal, name).model_dump(include=set(space)) == proposal
