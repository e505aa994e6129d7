"""Every example in the package runs, and everything public has one."""

import doctest
import inspect
import re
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


def public():
    """Each public name, each class of the package's that one returns, and those classes' methods."""
    found = {}
    waiting = [attrgetter(name)(nextplace) for name in [*nextplace.__all__, "cities.cut"]]
    for each in waiting:
        if found.setdefault(each.__qualname__, each) is not each:
            continue
        if inspect.isclass(each):
            members = [getattr(each, name) for name in vars(each) if not name.startswith("_")]
            waiting += [member for member in members if inspect.isroutine(member) and is_ours(member)]
        elif is_ours(result := inspect.signature(each).return_annotation) and result not in waiting:
            waiting.append(result)
    return found


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("nextplace")


PUBLIC = public()


@pytest.mark.parametrize("name", PUBLIC)
def test_everything_public_has_an_example_and_describes_its_parameters_and_result(name):
    text = inspect.getdoc(PUBLIC[name]) or ""
    if inspect.isclass(PUBLIC[name]):  # a result's example may be that of the function that returns it
        assert PUBLIC[name].__dict__["__doc__"] and (">>> " in text or name not in nextplace.__all__)
    else:
        assert ">>> " in text
        signature = inspect.signature(PUBLIC[name])
        arguments = text.partition("Args:")[2].partition("\n\n")[0]
        entries = re.findall(r"^    ([\w*][\w*, ]*):", arguments, re.MULTILINE)
        assert set(signature.parameters) - {"self"} == set(re.findall(r"\w+", " ".join(entries)))
        assert signature.return_annotation in (None, "None") or re.search("Returns:|Yields:", text)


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
