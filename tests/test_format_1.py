"""Files that the first release saved."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from logs import frame
from pandas.testing import assert_frame_equal
from saved import add, forget, held, sql

import nextplace
from nextplace.predictor.store import file

FIXTURES = Path(__file__).with_name("fixtures")


def test_a_model_of_format_1_still_opens(tmp_path):
    """The fixture is simulated, and has a journal. Never make it anew: it stands for users' files."""
    predictor = nextplace.load(shutil.copy(FIXTURES / "format-1.nextplace", tmp_path))
    expected = pd.read_csv(FIXTURES / "format-1-checkins.csv", parse_dates=["time"])
    assert_frame_equal(predictor.checkins.to_frame(), expected, check_dtype=False)
    favourite = expected[expected.user == "u0"].place.value_counts().index[0]
    assert predictor.predict("u0").place[0] == favourite and len(predictor.checkins.friends)


def test_a_ranker_of_format_1_keeps_its_log_and_adopts_the_shipped_scorer(tmp_path, caplog):
    """Simulated too. Never make it anew."""
    predictor = nextplace.load(shutil.copy(FIXTURES / "format-1-ranker.nextplace", tmp_path))
    assert "A refit will adapt" in caplog.text
    assert predictor.predict("u0", at="2024-02-01T12:30:00Z", k=3).place.isin(["p32", "p58"]).any()
    shipped = nextplace.fit(predictor.checkins, settings={"epochs": 0})
    for question in ({}, {"at": "2024-02-01T12:30:00Z"}, {"as_of": "2024-02-03T06:00:00Z"}):
        assert_frame_equal(predictor.predict_all(**question), shipped.predict_all(**question))
    caplog.clear()
    nextplace.fit(predictor).save(tmp_path / "refitted")
    for each in (predictor, nextplace.load(tmp_path / "refitted")):
        assert (each.model.settings.max_cases, each.model.settings.learning_rate) == (50_000, 0.0008)
    assert "refit" not in caplog.text
    assert nextplace.fit(predictor, settings={"preset": "default"}).model.settings.max_cases == 10_000


@pytest.mark.parametrize("fixture", ["format-1.nextplace", "format-1-ranker.nextplace"])
@pytest.mark.parametrize("write", ["journal", "forget", "save"])
def test_format_1_becomes_format_2_with_a_write_and_not_before(tmp_path, monkeypatch, fixture, write):
    path = Path(shutil.copy(FIXTURES / fixture, tmp_path))
    before, rows = nextplace.load(path), frame(0, [3], [9000])
    assert before.checkins.integer_ids == frozenset() and (before.checkins.duration == -1).all()
    expected = held(before) | held(rows)

    def change():
        if write == "save":
            before.update(rows)
            before.save(path)
        else:
            add(path, rows) if write == "journal" else forget(path, "u1")

    def failing(self, fitted, write=file.ModelFile.write):
        write(self, fitted)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(file.ModelFile, "write", failing)
        change()
    assert path.read_bytes() == (FIXTURES / fixture).read_bytes()
    change()
    if write == "forget":
        expected = {row for row in held(before) if row[0] != "u1"}
    assert sql(path, "PRAGMA user_version") == [(2,)] and held(path) == expected
    assert len(nextplace.load(path).predict("u0")) == 10
