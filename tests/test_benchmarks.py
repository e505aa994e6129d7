"""Every benchmark gives its help, and the quick ones run on a tiny simulated log."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

import nextplace
from benchmarks import results
from benchmarks.__main__ import SUBCOMMANDS, main
from benchmarks.common.public_sets import GETNEXT, SETS
from benchmarks.common.trees import environment_for
from benchmarks.ranker import pretrain

ROOT = Path(__file__).parents[1]
# A command, and something that it must print.
RUNS = {
    "getnext {data} --set epochs=0": "Acc@10",
    "chronological {data} --sets brightkite --set epochs=0": "new only, nearest",
    "geolife {data}": "ranker, epochs=0",
    "anytime {data} --sets brightkite --set epochs=0": "hit rate",
    "forecasts {data} {work} --tasks audience --sets foursquare-busy --model fading": "all visitors",
    "ablation {data} --sets foursquare-busy --cases 256": "visit, foursquare-busy",
    "latency {model} --calls 2": "check-in, HTTP (on disk), 6,000 rows",
    "service-load {model} --seconds 0.3 --clients 2": "0 errors; 0 of",
    "kills {model} --kills 9": "held all",
    "read-snap {work} --rows 2000": "| read |",
    "shard-accuracy {data} --sets brightkite --shards 2": "ratio",
    "simulate --checkins 1000": "| simulate to csv |",
    "neural-scale eagru --share 0.001 --seconds 0.1": "queries a second",
    "training-rate {data} --seconds 0.1": "rnn-short",
}


@pytest.fixture(scope="module")
def city():
    return nextplace.simulate(users=10, places=40, checkins=600)


@pytest.fixture(scope="module")
def data(city, tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("data"), city.to_frame()
    for name in SETS:
        rows.to_csv(folder / f"{name}.csv.gz", index=False)
    part = np.repeat(["train", "val", "test"], [400, 100, 100])
    rows.assign(split=part, trajectory=rows.user + part).to_csv(folder / f"{GETNEXT}.csv.gz", index=False)
    busy = nextplace.simulate(users=10, places=40, checkins=2000).to_frame()
    busy.to_csv(folder / "foursquare-busy.csv.gz", index=False)
    rows.assign(split=part, scored=1).to_csv(folder / "geolife-llmmob.csv.gz", index=False)
    nextplace.fit(city, model="markov").save(folder / "city.model")
    return folder


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_every_subcommand_gives_its_help(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    assert capsys.readouterr().out.startswith(f"usage: python -m benchmarks {name} ")


def test_the_docs_name_only_subcommands_that_exist():
    pages = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))
    assert set() < set(re.findall(r"python -m benchmarks ([a-z][a-z-]*)", pages)) <= set(SUBCOMMANDS)


@pytest.mark.parametrize("name", ["scale", "install", "read-snap", "simulate", "demo", "neural-speed"])
def test_a_benchmark_of_peak_memory_loads_no_library_itself(name):
    command = [sys.executable, "-X", "importtime", "-m", "benchmarks", name, "--help"]
    imported = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stderr.split()
    assert "argparse" in imported
    assert "numpy" not in imported


@pytest.mark.parametrize("command", RUNS, ids=lambda command: command.split()[0])
def test_a_quick_benchmark_runs(command, data, tmp_path, capsys):
    main([word.format(data=data, model=data / "city.model", work=tmp_path) for word in shlex.split(command)])
    assert RUNS[command] in capsys.readouterr().out


def test_another_tree_is_the_one_that_runs_beside_this(tmp_path):
    (tmp_path / "src" / "nextplace").mkdir(parents=True)
    (tmp_path / "src" / "nextplace" / "__init__.py").write_text("print('the other')")
    (tmp_path / "pyproject.toml").write_text('[project]\ndependencies = ["numpy>=2.0", "tzdata"]')
    environment = environment_for(tmp_path, tmp_path / "libraries")
    command = [sys.executable, "-c", "import nextplace"]
    assert subprocess.check_output(command, env=environment, text=True) == "the other\n"
    assert not (tmp_path / "libraries").exists()


def test_results_rewrites_its_tables_and_nothing_else(data, tmp_path, monkeypatch):
    page, cells = tmp_path / "results.md", tmp_path / "results.json"
    page.write_text("".join(f"Kept.\n<!-- {name} -->\nOld.\n<!-- end -->\n" for name in results.PROTOCOLS))
    monkeypatch.setattr(results, "PAGE", page)
    monkeypatch.setattr(results, "CELLS", cells)
    with patch.dict(os.environ):
        main(["results", str(data), "--model", "popular"])
    assert [page.read_text().count(text) for text in ("Kept.", "Old.", "| popular")] == [2, 0, 2]
    assert list(json.loads(cells.read_text())) == list(results.PROTOCOLS)


def test_pretraining_writes_a_scorer_that_a_fit_takes(city, tmp_path, monkeypatch):
    log = nextplace.simulate(users=10, places=40, checkins=2000)
    monkeypatch.setattr(pretrain, "load", lambda *_: log)
    monkeypatch.setattr(pretrain, "PRETRAINING_SETS", ["foursquare-simulated"])
    monkeypatch.setattr(pretrain, "STEP_BATCHES", 1)
    monkeypatch.setattr(pretrain, "SCALING_BATCHES", 10)
    main(["pretrain", str(tmp_path), "--cases", "5000", "-o", str(tmp_path / "scorer")])
    settings = {"pretrained": str(tmp_path / "scorer"), "epochs": 0}
    results = nextplace.evaluate(city, settings=settings, time_known=True).to_dict()["results"]
    assert results["ranker"]["mrr"] > results["favourites"]["mrr"]
