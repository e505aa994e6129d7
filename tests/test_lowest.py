"""`make test-lowest` takes its versions from pyproject.toml, and catches what old ones get wrong."""

import runpy
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from nextplace.cli import app

ROOT = Path(__file__).parents[1]
pins = runpy.run_path(str(ROOT / ".ci" / "lowest.py"))["pins"]


def test_dependencies_and_extras_are_pinned_and_tools_are_not():
    extras = {
        "serve": ["b-c[fast]<3,>=2.1 ; python_version >= '3.12'"],
        "all": ["me[serve]"],
        "dev": ["d>=1"],
    }
    project = {"name": "me", "dependencies": ["a>=1.2"], "optional-dependencies": extras}
    assert list(pins(project)) == ["a==1.2", "b-c==2.1"]
    with pytest.raises(SystemExit, match=r"no minimum \(>=\) for a"):
        list(pins(project | {"dependencies": ["a"]}))


def test_every_dependency_has_a_minimum():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert len(list(pins(project))) > len(project["dependencies"])


def test_help_describes_arguments():
    # Before it had a copy of click of its own, typer crashed or dropped this text beside a newer click.
    text = CliRunner().invoke(app, ["predict", "--help"], catch_exceptions=False).stdout
    assert "`nextplace fit`" in text.partition("Arguments:")[2].partition("Options:")[0]
    assert "\\[" not in text
