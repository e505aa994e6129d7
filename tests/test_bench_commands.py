"""The commands evaluate, tune, simulate, models and demo."""

import json
import sys
from pathlib import Path

import pandas as pd
import pytest
from saved import LOG, csv, run
from typer.testing import CliRunner

import nextplace
from nextplace import NextplaceError
from nextplace.cli import app
from nextplace.models import COUNTING, MODELS
from nextplace.models.counting import Markov, MarkovSettings


@pytest.fixture(autouse=True)
def visits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return csv(LOG, tmp_path / "visits.csv")


def test_evaluate_prints_and_writes_what_the_library_finds(visits, tmp_path):
    expected = nextplace.evaluate(LOG, "markov", time_known=True, settings={"frozen": True})
    task = ["evaluate", visits, "--model", "markov, popular", "--time-known", "--set", "frozen=true"]
    printed = json.loads(
        run(*task, "--json", "--cases", "cases.csv", "--table", "t.md", "--report", "r.html")
    )
    assert (printed["protocol"], printed["cases"]) == ("chronological", 60)
    assert {
        name: each["mrr"] for name, each in printed["results"].items()
    } == expected.to_frame().mrr.to_dict()
    assert list(pd.read_csv("cases.csv").predicted) == list(expected.cases().predicted)
    for text in (run(*task), (tmp_path / "t.md").read_text(), (tmp_path / "r.html").read_text("utf-8")):
        assert printed["fingerprint"] in text and f"{printed['results']['markov']['mrr']:.4f}" in text


@pytest.mark.skipif(sys.platform != "linux", reason="other systems may refuse such a file name")
def test_answers_and_their_file_may_have_a_name_that_is_not_utf8(visits):
    cases = nextplace.export_cases(visits, "exported")[["fingerprint", "case"]]
    name = "caf\udce9"
    Path(f"{name}.parquet").write_bytes(cases.assign(rank=1, place=list(LOG.place[240:])).to_parquet())
    run("evaluate", visits, "--answers", f"{name}={name}.parquet", "--table", "t.csv")
    table = pd.read_csv("t.csv", index_col="model")
    assert table.mrr["caf\\udce9"] == table.mrr.max() > 0.9


def test_a_failed_model_exits_1_after_the_other_results(visits, monkeypatch):
    monkeypatch.setattr(Markov, "fit", lambda self, training: 1 / 0)
    result = CliRunner().invoke(
        app, ["evaluate", str(visits), "--model", "markov,popular", "--cases", "c.csv"]
    )
    assert result.exit_code == 1 and "FAILED: markov. ZeroDivisionError" in result.stdout
    assert set(pd.read_csv("c.csv").model) == set(COUNTING) - {"markov"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--cases", "visits.csv"], "would replace"),
        (["--cases", "a.csv", "--table", "a.csv"], "would replace"),
        (["--report", "missing/r.html"], "folder"),
        (["--table", "t.docx"], "End its name"),
        (["--export-cases", "out", "--model", "markov"], "runs no model"),
    ],
)
def test_evaluate_checks_its_outputs_first(visits, options, message):
    before = visits.read_bytes()
    with pytest.raises(NextplaceError, match=message):
        run("evaluate", visits, *options)
    assert visits.read_bytes() == before


def test_cases_go_out_and_lists_come_in(visits):
    run("evaluate", visits, "--export-cases", "out")
    cases = pd.read_csv("out/cases.csv", dtype=str)
    csv(cases.assign(rank=1, place="p2", probability=0.5), "lists.csv")
    results = json.loads(run("evaluate", visits, "--answers", "mine=lists.csv", "--json"))["results"]
    assert list(results) == ["mine", *COUNTING]
    assert results["mine"]["acc@1"] == (LOG.place[240:] == "p2").mean() > 0


def test_tune_resumes_and_prints_options_that_evaluate_takes(visits, monkeypatch):
    monkeypatch.setattr(MarkovSettings, "SEARCH", {"session_gap_hours": (0.5, 48.0)}, raising=False)
    options = run("tune", visits, "--model", "markov", "--trials", 3).splitlines()[-1].split()
    study = json.loads(run("tune", visits, "--model", "markov", "--trials", 1, "--json"))
    assert len(study["trials"]) == 3
    results = json.loads(run("evaluate", visits, *options, "--validation", "--json"))["results"]
    assert results["markov"]["mrr"] == study["score"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_simulated_file_reads_back_as_the_same_city(suffix, monkeypatch):
    monkeypatch.setattr(sys.modules["nextplace.cli.simulate"], "CHUNK_ROWS", 128)
    sizes = ["--users", 12, "--places", 40, "--checkins", 500, "--seed", 3]
    run("simulate", "-o", f"city.{suffix}", "--friends-out", "friends.csv", *sizes)
    read, made = nextplace.read(f"city.{suffix}", friends="friends.csv"), nextplace.simulate(12, 40, 500, 3)
    pd.testing.assert_frame_equal(read.to_frame(), made.to_frame())
    assert read.friends.tolist() == made.friends.tolist()


def test_models_lists_every_model_and_describes_every_setting():
    described = json.loads(run("models", "--json"))
    assert list(described) == list(MODELS) and set(MODELS) <= set(run("models").splitlines())
    settings = [(name, *each) for name, model in described.items() for each in model["settings"].items()]
    assert [f"{name}.{key}" for name, key, setting in settings if not setting["description"]] == []
    assert "frozen=false  (preset=paper: true)\n        Count only" in run("models", "markov")


@pytest.mark.parametrize("extras", [True, False])
def test_demo(extras, tmp_path, monkeypatch):
    small = nextplace.simulate(users=12, places=40, checkins=300)
    monkeypatch.setattr(nextplace, "simulate", lambda **sizes: small, raising=False)
    if not extras:
        for module in ("plotly", "fastapi"):
            monkeypatch.setitem(sys.modules, module, None)
    printed = run("demo")
    written = {path.name for path in tmp_path.iterdir()} - {"visits.csv"}
    assert all(name.startswith("nextplace-demo") for name in written)
    assert ("nextplace-demo.html" in written) == extras
    assert ("Skipped the report" in printed) == ('pip install ".[serve]"' in printed) == (not extras)
    assert (
        "simulated" in printed and "reason" in printed and "nextplace serve nextplace-demo.model" in printed
    )
    assert "within_day" in printed and "user  rank  probability" in printed
    assert nextplace.load("nextplace-demo.model").name == "ranker"
