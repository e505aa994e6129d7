"""The default path never imports PyTorch, and whatever needs it says how to install it."""

import json
import shutil
import subprocess
import sys

import pytest
from logs import wandering
from saved import LOG, csv, run

import nextplace
from nextplace.cli import main
from nextplace.models import MODELS
from nextplace.models.ranker.calibration import NEUTRAL

# It looks at what was imported, since a blocked import could be caught and go unseen.
DEFAULT_PATH = """
import sys
import nextplace
from nextplace.cli import app

simulate = nextplace.simulate
nextplace.simulate = lambda **_: simulate(users=20, places=60, checkins=1000)
for command in sys.argv[1:]:
    app(command.split(), standalone_mode=False)
    assert "torch" not in sys.modules, command
"""


def test_the_default_path_imports_no_torch(tmp_path):
    """The log is long enough to validate on, or the fit would train nothing."""
    csv(wandering(rows=1200), tmp_path / "visits.csv")
    commands = [
        "fit visits.csv -o city.model",
        "predict city.model --all --explain",
        "evaluate visits.csv",
        "demo",
    ]
    done = subprocess.run(
        [sys.executable, "-c", DEFAULT_PATH, *commands], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert (nextplace.load(tmp_path / "city.model").model.arrays()["calibration"] != NEUTRAL).any()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("neural")
    csv(LOG, folder / "visits.csv")
    nextplace.fit(LOG, "rnn-short", {"epochs": 1}).save(folder / "neural.model")
    return folder


@pytest.fixture
def without_torch(folder, monkeypatch):
    monkeypatch.chdir(folder)
    neural = tuple(f"nextplace.models.{name}" for name in ("neural", "baselines", "mactp", "eagru"))
    for name in [name for name in sys.modules if name.startswith(neural)]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "torch", None)


@pytest.mark.parametrize(
    "command",
    [
        "fit visits.csv -o new.model --model mactp",
        "predict neural.model --all",
        "serve neural.model",
        "evaluate visits.csv --model eagru",
        "tune visits.csv --model deepmove",
        "reproduce eagru visits.csv",
        "models stgn",
    ],
)
def test_a_neural_model_says_how_to_install_torch(without_torch, monkeypatch, capsys, command):
    monkeypatch.setattr(sys, "argv", ["nextplace", *command.split()])
    with pytest.raises(SystemExit, match="2"):
        main()
    said = capsys.readouterr().err
    assert said.count('pip install ".[neural]"') == said.count("/whl/cpu") == 1, said


def test_a_neural_model_can_be_replaced(without_torch, tmp_path):
    run("fit", "visits.csv", "-o", shutil.copy("neural.model", tmp_path), "--model", "markov")
    assert nextplace.load(tmp_path / "neural.model").name == "markov"


def test_the_list_of_models_is_whole_and_says_once_what_is_missing(without_torch):
    described = json.loads(run("models", "--json"))
    assert list(described) == list(MODELS)
    assert described["ranker"]["settings"] and "neural" in described["mactp"]["unavailable"]
    assert run("models").count('pip install ".[neural]"') == 1
