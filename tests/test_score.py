import json

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from logs import frame
from prometheus_client.parser import text_string_to_metric_families
from saved import EARLY, LATE, LOG, as_json, csv, fitted, held, run, saved

import nextplace
from nextplace import NextplaceError
from nextplace.models import COUNTING
from nextplace.server import create_app, sampling


def rank_in(table, place):
    return next(iter(table["rank"][table.place == place]), 0)


@pytest.mark.parametrize("model", ["markov", "ranker"])
def test_a_score_is_what_predict_would_have_got(model):
    predictor, new = fitted(model=model), pd.concat([LATE[:25], frame(50, [60, 60], [900, 901])])
    found = predictor.score(pd.concat([EARLY[:7], new]))
    assert held(predictor) == held(EARLY) and (found.held, found.earlier) == (7, 0)
    assert list(found.ranks["at_end"]) == list(dict.fromkeys([model, *COUNTING]))

    first = new.drop_duplicates("user")
    expected = [rank_in(predictor.predict(row.user, k=100), row.place) for row in first.itertuples()]
    assert found.ranks["at_end"][model].tolist() == expected and expected[-1] == 0

    lists, expected = {}, []
    for row in new.to_dict("records"):
        if row["user"] in lists:
            expected.append(rank_in(lists[row["user"]], row["place"]))
        predictor.update([row])
        lists[row["user"]] = predictor.predict(row["user"], k=100)
    assert found.ranks["after_previous"][model].tolist() == expected
    figures = found.to_frame().set_index(["question", "model"]).loc["after_previous", model]
    assert figures["acc@1"] == pytest.approx(np.mean(np.equal(expected, 1)))
    assert figures.cases == len(new) - len(first)


def test_later_rows_change_no_score_of_earlier_ones():
    predictor, bare = fitted(model="ranker"), {"lat": np.nan, "lon": np.nan}
    early = pd.concat([LATE[:20], frame([1, 1, 1], [70, 3, 70], [900, 901, 902]).assign(**bare)])
    few, many = (
        predictor.score(rows).ranks
        for rows in (early, pd.concat([early, frame(1, [70] * 9, range(910, 919))]))
    )
    for question, by_model in few.items():
        for model, rank in by_model.items():
            np.testing.assert_array_equal(rank, many[question][model][: len(rank)])


def test_rows_that_the_model_has_seen_past_are_left_out():
    predictor = fitted(EARLY.drop(index=[10, 20]))
    found = predictor.score(LOG)
    assert (found.held, found.earlier) == (238, 2)
    assert "Left out: 238 rows that the model holds and 2 rows from before" in str(found)
    assert found.to_frame().query("model == 'markov'").cases.sum() == len(LATE)
    with pytest.raises(NextplaceError, match="There are only 238 rows"):
        predictor.score(EARLY)


def test_the_command_prints_the_librarys_figures_and_changes_no_byte(tmp_path):
    model, late = saved(tmp_path), csv(LATE, tmp_path / "late.csv")
    before, expected = model.read_bytes(), nextplace.load(model).score(LATE)
    assert json.loads(run("score", model, late, "--json")) == expected.to_dict()
    assert run("score", model, late) == f"{expected}\n" and model.read_bytes() == before


def counters(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        (each.name, *sorted(each.labels.values())): each.value
        for family in families
        for each in family.samples
    }


def test_the_service_scores_checkins_before_it_stores_them(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "TIME_SHARE", 1e6)
    model = saved(tmp_path)
    predictor, ranks = nextplace.load(model), []
    with TestClient(create_app(model), base_url="http://localhost") as client:
        for part in (LATE[:20], LATE[20:]):
            ranks += predictor.score(part).ranks["at_end"]["markov"].tolist()
            predictor.update(part)
            for _ in range(2):
                client.post("/checkins", json=as_json(part))
        values = counters(client)
    assert {values["nextplace_score_cases_total", name] for name in COUNTING} == {len(ranks)}
    assert values["nextplace_score_total", "acc@1", "markov"] == ranks.count(1)
    assert values["nextplace_score_total", "markov", "mrr"] == pytest.approx(sum(1 / r for r in ranks if r))


def test_the_service_scores_no_more_than_writes_have_earned(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "TIME_SHARE", 0)
    with TestClient(create_app(saved(tmp_path)), base_url="http://localhost") as client:
        for row in as_json(LATE[:5]):
            client.post("/checkins", json=[row])
        assert counters(client)["nextplace_score_cases_total", "markov"] == 1


def test_a_failure_to_score_costs_no_write(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(sampling, "ranks_at_end", lambda *_: 1 / 0)
    with TestClient(create_app(saved(tmp_path)), base_url="http://localhost") as client:
        assert client.post("/checkins", json=as_json(LATE)).json()["added"] == len(LATE)
    assert "Could not score" in caplog.text
