"""The benchmark `fair-trial`, with `favourites` in place of every fit."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest
from logs import friends, wandering

import nextplace
from benchmarks import results
from benchmarks.__main__ import main
from benchmarks.fair_trial import choosing, plan, tables
from nextplace.experiments.tuning.space import search_space
from nextplace.models import create, model_type
from nextplace.models.neural import NeuralModel

DEFAULT_RATES = {create("mactp", {"pointer": pointer}).settings.learning_rate for pointer in (True, False)}


@pytest.fixture
def fits(monkeypatch):
    """The settings of each fit. A model answers worse than `favourites` at MACTP's default rates."""
    done, log = [], nextplace.read(wandering(rows=900), friends=friends())

    def rank(self, *question):
        return create("popular" if self.settings.learning_rate in DEFAULT_RATES else "favourites").rank(
            *question
        )

    monkeypatch.setattr(NeuralModel, "fit", lambda self, training: done.append(self.settings))
    monkeypatch.setattr(NeuralModel, "rank", rank)
    monkeypatch.setattr(plan, "pool", lambda size: ThreadPoolExecutor(1))
    monkeypatch.setattr(results, "PROTOCOLS", {"gowalla-houston": "chronological"})
    monkeypatch.setattr(results, "warm_up", lambda name: None)
    for module in (choosing, tables, results):
        monkeypatch.setattr(module, "load", lambda folder, name: log)
    with patch.dict(os.environ):
        yield done


def test_it_tunes_waits_for_the_defaults_to_be_adopted_and_repeats_no_fit(fits, tmp_path, monkeypatch):
    command = ["fair-trial", "data", str(tmp_path), "--trials", "3", "--seeds", "2", "--models", "mactp"]
    with pytest.raises(SystemExit, match=r"(?s)mactp-without-pointer \(.*\nmactp \(.*learning_rate="):
        main(command)
    chosen = json.loads((tmp_path / "chosen.json").read_text())
    assert all(each["gain"] > 1 for each in chosen.values())
    assert DEFAULT_RATES.isdisjoint(each["settings"]["learning_rate"] for each in chosen.values())
    assert [path.name for path in tmp_path.glob("*.md")] == ["mactp-preset.md"]

    kind, parse = model_type("mactp").settings_type, model_type("mactp").settings_type.parse

    def adopted(values, model):
        label = "mactp" if values.get("pointer", True) else "mactp-without-pointer"
        return parse(values if values.get("preset") == "paper" else chosen[label]["settings"] | values, model)

    monkeypatch.setattr(kind, "parse", adopted)
    fits.clear()
    main(command)
    assert {each.learning_rate for each in fits} == {
        each["settings"]["learning_rate"] for each in chosen.values()
    }
    assert {each.max_seconds for each in fits} == {None}
    assert "foursquare-jakarta, short histories" in (tmp_path / "social.md").read_text()
    assert "| mactp" in (tmp_path / "results.md").read_text()
    fits.clear()
    main(command)
    assert not fits


def test_a_failed_job_lets_the_others_finish(fits, tmp_path):
    done = []

    def work(_, job):
        done.append(np.ones(2)[job])

    with pytest.raises(SystemExit, match="1 of 3 jobs failed"):
        plan.TrialPlan(tmp_path, tmp_path, 1, 1, 1, (), {}).each(work, [0, 5, 1])
    assert len(done) == 2


@pytest.mark.parametrize("entrant", choosing.ENTRANTS, ids=repr)
def test_adopting_a_searched_setting_leaves_the_paper_preset_as_it_is(entrant):
    kind = model_type(entrant.model).settings_type
    assert search_space(kind).keys() <= kind.PAPER.keys()
