"""The backtest: seeds, failures, settings, and its tables."""

import json

import numpy as np
import pandas as pd
import pytest
from logs import frame, wandering

import nextplace
from nextplace import NextplaceError
from nextplace.evaluation.preparation import route
from nextplace.models import COUNTING
from nextplace.models.counting import Markov

LOG = wandering()


class Guesses:
    def fit(self, checkins, seed):
        self.places, self.random = sorted(set(checkins.place)), np.random.default_rng(seed)

    def predict(self, question):
        return self.random.permutation(self.places)


class Broken:
    def predict(self, question):
        raise KeyError(question.user)


def test_counting_models_always_run_and_the_figures_agree_with_the_cases():
    result = nextplace.evaluate(wandering(users=30), "markov")
    summary, cases = json.loads(json.dumps(result.to_dict(), allow_nan=False)), result.cases()
    assert list(summary["results"]) == ["markov", "popular", "favourites", "fading", "stay-put"]
    assert summary["cases"] == 60
    assert list(cases) == ["model", "user", "time", "place", "rank", "predicted", "probability"]
    assert cases.time.is_monotonic_increasing and len(cases) == 300
    for name, table in cases.groupby("model"):
        figures = summary["results"][name]
        assert figures["acc@1"] == (table.place == table.predicted).mean()
        assert figures["mrr"] == pytest.approx((1 / table["rank"]).fillna(0).mean())
        assert sum(part["cases"] * part["mrr"] for part in figures["slices"].values()) == pytest.approx(
            60 * figures["mrr"]
        )
        gain = figures["vs_favourites"]["mrr"]
        assert gain["difference"] == pytest.approx(figures["mrr"] - summary["results"]["favourites"]["mrr"])
        assert gain["interval"][0] <= gain["difference"] <= gain["interval"][1]


def test_several_seeds_give_the_mean_and_spread_on_the_same_cases():
    result = nextplace.evaluate(LOG, Guesses, seed=4, seeds=3)
    alone = [nextplace.evaluate(LOG, Guesses, seed=seed).to_dict() for seed in (4, 5, 6)]
    mrr, figures = [each["results"]["Guesses"]["mrr"] for each in alone], result.to_dict()["results"]
    assert {each["fingerprint"] for each in alone} == {result.to_dict()["fingerprint"]}
    assert [each["mrr"] for each in figures["Guesses"]["by_seed"]] == mrr and len(set(mrr)) == 3
    assert figures["Guesses"]["mrr"] == pytest.approx(np.mean(mrr))
    assert f"{np.mean(mrr):.4f} ± {np.std(mrr, ddof=1):.4f}" in str(result)
    assert figures["favourites"]["seeds"] == 1
    assert result.cases().query("model == 'Guesses'").seed.value_counts().to_dict() == {4: 60, 5: 60, 6: 60}


def test_one_failure_is_reported_and_loses_nothing_else():
    result = nextplace.evaluate(LOG, [Broken, Guesses])
    assert list(result.to_frame().index) == ["Guesses", *COUNTING]
    assert result.to_dict()["failures"]["Broken"].startswith("KeyError")
    assert "FAILED: Broken. KeyError" in str(result) and "FAILED: Broken" in result._repr_html_()
    assert "Broken failed." in result.to_markdown() and "Broken failed." in result.to_latex()
    with pytest.raises(KeyError):
        nextplace.evaluate(LOG, Broken)


def test_a_failure_with_one_seed_keeps_the_other_seeds():
    class Fragile(Guesses):
        def fit(self, checkins, seed):
            assert seed != 1
            super().fit(checkins, seed)

    assert "its figures are from 2 seeds" in str(nextplace.evaluate(LOG, Fragile, seeds=3))


def test_settings_reach_their_owners():
    routed = route({"markov.smoothing": 0.5, "smoothing": 0, "preset": "paper"}, ["markov"], "getnext")
    assert routed["markov"] == {"preset": "paper", "smoothing": 0.5} and routed["popular"] == {}
    assert route({"markov.frozen": "true"}, ["popular"], "getnext")["markov"] == {"frozen": "true"}
    own = Markov(Markov.settings_type(session_gap_hours=2))
    figures = nextplace.evaluate(LOG, [own, "markov"], settings={"session_gap_hours": 2}).to_frame().mrr
    assert (
        figures["Markov"] == figures["markov"] != nextplace.evaluate(LOG, "markov").to_frame().mrr["markov"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "markow"}, "no model 'markow'"),
        ({"models": [Guesses, Guesses]}, "'Guesses' is taken"),
        ({"models": [len]}, "method predict"),
        ({"answers": {"popular": "lists.csv"}}, "'popular' is taken"),
        ({"protocol": "random"}, "no protocol 'random'"),
        ({"settings": {"smothing": 1}}, "no setting 'smothing'. markov has: .*smoothing"),
        ({"settings": {"smoothing": 7}}, "cannot take smoothing=7"),
        ({"settings": {"ranker.epochs": 1}}, "'ranker', which is not among"),
        ({"seeds": 0}, "seeds must be"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_mistakes_show_before_the_log_is_read(options, message):
    with pytest.raises(NextplaceError, match=message):
        nextplace.evaluate("no such file.csv", **{"models": "markov"} | options)


@pytest.mark.parametrize("task", [{"new_only": True}, {"protocol": "eagru"}])
def test_calibration_is_left_out_where_only_some_places_are_ranked(task, tmp_path):
    result = nextplace.evaluate(LOG, "markov", **task)
    assert result.to_frame().calibration_error.isna().all()
    nextplace.write_report(result, tmp_path / "report.html")
    assert 'id="calibration"' not in (tmp_path / "report.html").read_text("utf-8")


def test_validation_does_not_speak_of_candidates_that_it_lacks():
    test, validation = (nextplace.evaluate(LOG, [], protocol="eagru", validation=v) for v in (False, True))
    assert "candidates" in str(test) and "candidates" not in str(validation)
    assert validation.split.candidates is None


def test_few_users_give_no_interval_and_no_verdict():
    result = nextplace.evaluate(LOG, Guesses)
    figures = result.to_dict()["results"]["Guesses"]
    assert (
        figures["vs_favourites"]["mrr"]["interval"] is figures["vs_best_counting"]["mrr"]["interval"] is None
    )
    assert "fewer than 20 users give no interval" in str(result) and "too few users to judge" in str(result)


def test_staying_put_on_a_polled_log_is_not_shown_as_a_gain(tmp_path):
    class Last:
        def predict(self, question):
            return [question.places[-1], *sorted(set(question.places))]

    random, (poll, user) = np.random.default_rng(0), np.divmod(np.arange(3000), 30)
    place = (random.random((100, 30)) < 0.1).cumsum(axis=0).ravel() % 7
    result = nextplace.evaluate(frame(user, place, poll / 12 + user / 3600), Last)
    figures = result.to_dict()["results"]["Last"]
    assert figures["vs_favourites"]["acc@1"]["interval"][0] > 0.3
    assert figures["vs_best_counting"]["acc@1"]["difference"] == result.to_frame()["acc@1_lead"]["Last"] == 0
    nextplace.write_report(result, tmp_path / "report.html")
    moves = 600 - figures["slices"]["repeat"]["cases"]
    for shown in (str(result), (tmp_path / "report.html").read_text("utf-8")):
        assert ": ahead of counting" not in shown and f"it gets 0 of the other {moves}." in shown


def test_a_clear_gain_is_called_one():
    class Steps:
        def predict(self, question):
            return [f"p{(int(question.places[-1][1:]) + 1) % 40}"]

    step, user = np.divmod(np.arange(900), 30)
    result = nextplace.evaluate(frame(user, (step + user * 3) % 40, step + user / 60), Steps)
    assert str(result).count("Steps has Acc@1 1.000") == str(result).count(": ahead of counting") == 2


def test_ids_from_integer_columns_come_back_as_integers(tmp_path):
    rows = LOG.assign(user=LOG.user.str[1:].astype(int), place=LOG.place.str[1:].astype(int))
    silent = type("Silent", (), {"predict": lambda self, question: []})
    cases = nextplace.evaluate(rows, silent).cases()
    assert len(cases.merge(rows, on=["user", "place", "time"])) == len(cases)
    assert list(cases.predicted.isin(rows.place)) == list(cases.model != "Silent")
    assert nextplace.export_cases(rows, tmp_path).user.isin(rows.user).all()


def test_a_models_name_stays_text_in_every_table(tmp_path):
    model = Guesses()
    model.name = "=a_b|<script>&\x1b[2J"
    result = nextplace.evaluate(LOG, model)
    for suffix in ("md", "tex", "csv"):
        result.save_table(tmp_path / f"table.{suffix}")
    assert "\x1b" not in str(result) and "<script>" not in result._repr_html_()
    assert r"| =a\_b\|\<script\>\&" in (tmp_path / "table.md").read_text()
    assert r"=a\_b\textbar{}\textless{}script\textgreater{}\&" in (tmp_path / "table.tex").read_text()
    table = pd.read_csv(tmp_path / "table.csv")
    assert table.model[0] == f"'{model.name}"
    assert list(table.mrr) == pytest.approx(list(result.to_frame().mrr))
