"""Every example in the package runs, and everything public has one."""

import doctest
import inspect
import subprocess
import sys
from importlib import import_module
from importlib.metadata import version
from operator import attrgetter
from pathlib import Path

import pytest

import nextplace

ROOT = Path(nextplace.__file__).parent
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in ROOT.rglob("*.py")
    if ">>> " in path.read_text(encoding="utf-8")
)


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_run(module, tmp_path, monkeypatch):
    runner, report = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE), []
    for number, example in enumerate(doctest.DocTestFinder().find(import_module(module))):
        (tmp_path / str(number)).mkdir()
        monkeypatch.chdir(tmp_path / str(number))
        runner.run(example, out=report.append)
    assert runner.tries and not runner.failures, "".join(report)


@pytest.mark.parametrize("name", [*nextplace.__all__, "cities.cut"])
def test_everything_public_has_an_example_and_describes_its_parameters(name):
    found = attrgetter(name)(nextplace)
    members = vars(found) if inspect.isclass(found) else {}
    methods = [getattr(found, each) for each in members if not each.startswith("_")]
    for each in [found, *filter(lambda each: inspect.isfunction(each) or inspect.ismethod(each), methods)]:
        text = inspect.getdoc(each) or ""
        assert ">>> " in text, f"{each.__qualname__} has no example"
        if not inspect.isclass(each) and set(inspect.signature(each).parameters) - {"self"}:
            assert "Args:" in text, f"{each.__qualname__} does not describe its parameters"


def test_predict_all_shows_the_options_of_predict():
    one, *many = (
        dict(inspect.signature(getattr(nextplace.Predictor, name)).parameters)
        for name in ("predict", "predict_all", "predict_batches")
    )
    del one["user"], one["history"]
    assert many == [one, one]


def test_a_plain_import_is_light_and_has_a_version_and_cities():
    code = (
        "import sys, nextplace; assert not {'numpy', 'importlib.metadata'} & set(sys.modules); "
        "print(nextplace.__version__, nextplace.cities.cut.__name__)"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.split() == [version("nextplace"), "cut"]
