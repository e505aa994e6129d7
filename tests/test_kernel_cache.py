"""Cached kernels follow the source, stay within bounds, and come only from private folders."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import nextplace
from nextplace.util import kernel_cache
from nextplace.util.fingerprint import fingerprint

SOURCES = {
    "constants": """
from enum import IntEnum
from typing import NamedTuple
import numpy as np

SCALE = 10
OFFSET = 100
UNUSED = 1
TABLE = np.array([1000, 2000])

class Column(IntEnum):
    FIRST = 0
    SECOND = 1

class Pair(NamedTuple):
    low: int
    high: int
""",
    "steps": """
from nextplace.util.compiled import subroutine
from toy import constants
from toy.constants import SCALE, TABLE, Column

@subroutine
def inner(x, extra=0):
    return x * SCALE + extra

@subroutine
def outer(x):
    return inner(x) + constants.OFFSET + TABLE[Column.SECOND]
""",
    "main": """
from nextplace.util.compiled import kernel
from toy import steps

@kernel
def total(pair):
    return steps.outer(pair.low)
""",
}
ANSWER = 2110


class Toy:
    """A small package, imported anew for each run as another process would."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name, source in SOURCES.items():
            (folder / f"{name}.py").write_text(source)

    def edit(self, name, old, new):
        assert old in SOURCES[name]
        (self.folder / f"{name}.py").write_text(SOURCES[name].replace(old, new))

    def run(self):
        """The kernel's answer, and whether it had to be compiled."""
        try:
            total = importlib.import_module("toy.main").total
            answer = total(sys.modules["toy.constants"].Pair(1, 2))
            return answer, not total.stats.cache_hits
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
                del sys.modules[name]


@pytest.fixture
def folders(tmp_path, monkeypatch):
    folders = [tmp_path / "first", tmp_path / "second"]
    monkeypatch.setattr(kernel_cache, "_folders", lambda: folders)
    return folders


@pytest.fixture
def toy(tmp_path, monkeypatch, folders):
    toy = Toy(tmp_path / "toy")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    assert toy.run() == (ANSWER, True)
    return toy


@pytest.mark.parametrize(
    ("module", "old", "new", "answer"),
    [
        ("steps", "x * SCALE", "x - SCALE", 2091),
        ("steps", "extra=0", "extra=5", 2115),
        ("constants", "SCALE = 10", "SCALE = 20", 2120),
        ("constants", "OFFSET = 100", "OFFSET = 300", 2310),
        ("constants", "2000", "4000", 4110),
        ("constants", "FIRST = 0\n    SECOND = 1", "FIRST = 1\n    SECOND = 0", 1110),
        ("constants", "low: int\n    high: int", "high: int\n    low: int", 2120),
    ],
    ids=["subroutine", "default", "constant", "attribute", "array", "enum", "fields"],
)
def test_an_edit_in_another_module_reaches_the_kernel(toy, module, old, new, answer):
    toy.edit(module, old, new)
    assert toy.run() == (answer, True)
    assert toy.run() == (answer, False)


def test_an_edit_that_the_kernel_does_not_reach_compiles_nothing(toy):
    toy.edit("constants", "UNUSED = 1", "UNUSED = 2")
    toy.edit("steps", "@subroutine", "# a comment\n@subroutine")
    assert toy.run() == (ANSWER, False)


def test_the_versions_unused_for_longest_are_deleted(toy, folders, monkeypatch):
    (first,) = folders[0].iterdir()
    monkeypatch.setattr(kernel_cache, "MOST_BYTES", 2.5 * first.stat().st_size)
    for scale in (20, 10, 30, 10, 40):
        toy.edit("constants", "SCALE = 10", f"SCALE = {scale}")
        assert toy.run() == (2100 + scale, scale != 10)
    assert len(list(folders[0].iterdir())) == 2


@pytest.mark.parametrize("kept", [0, 1000])
def test_a_file_cut_short_is_replaced(toy, folders, kept):
    (file,) = folders[0].iterdir()
    os.truncate(file, kept)
    assert toy.run() == (ANSWER, True)
    assert toy.run() == (ANSWER, False)


def _give_away(path):
    if os.geteuid():
        pytest.skip("only root can give a file to another account")
    os.chown(path, 12345, -1)


def _link_elsewhere(path):
    path.symlink_to(path.rename(path.with_name("elsewhere")))


@pytest.mark.parametrize(
    "share",
    [lambda path: path.chmod(0o775), lambda path: path.chmod(0o1757), _give_away, _link_elsewhere],
    ids=["group", "everyone", "owner", "link"],
)
def test_a_folder_that_others_can_write_is_passed_over(toy, folders, share):
    share(folders[0])
    assert toy.run() == (ANSWER, True)
    assert len(list(folders[1].iterdir())) == 1
    assert toy.run() == (ANSWER, False)


def test_a_file_that_others_can_write_is_not_loaded(toy, folders):
    next(folders[0].iterdir()).chmod(0o666)
    assert toy.run() == (ANSWER, True)


def test_a_generous_umask_still_gives_a_private_cache(toy, folders):
    shutil.rmtree(folders[0])
    before = os.umask(0)
    try:
        assert [toy.run(), toy.run()] == [(ANSWER, True), (ANSWER, False)]
    finally:
        os.umask(before)


def test_kernels_run_with_no_folder_at_all(toy, folders):
    folders[:] = [toy.folder / "main.py" / "below-a-file"]
    assert toy.run() == (ANSWER, True)


def test_other_users_of_numba_keep_its_own_cache(toy, folders, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    toy.edit("main", "@kernel", "import numba\n@numba.njit(cache=True)")
    assert toy.run() == (ANSWER, True)
    assert list(toy.folder.glob("__pycache__/main.total-*.nbi"))
    assert len(list(folders[0].iterdir())) == 1


def fingerprints():
    root = Path(nextplace.__file__).parent
    for path in sorted(root.rglob("*.py")):
        if "\n@kernel\n" in path.read_text(encoding="utf-8"):
            module = importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
            yield from (fingerprint(f) for f in vars(module).values() if numba.extending.is_jitted(f))


def test_every_kernel_has_the_same_fingerprint_in_another_process():
    code = "from test_kernel_cache import fingerprints; print(*fingerprints())"
    other = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent, text=True)
    assert other.split() == list(fingerprints()) != []


def test_predict_works_in_a_read_only_install_with_no_home(tmp_path):
    # Permissions do not stop root, so a file stands wherever a folder would have to be made.
    package = tmp_path / "site" / "nextplace"
    shutil.copytree(Path(nextplace.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in (
        tmp_path / "home",
        *(init.with_name("__pycache__") for init in package.rglob("__init__.py")),
    ):
        blocked.touch()
    (tmp_path / "temp").mkdir()
    environment = {
        **{name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))},
        **{
            "PYTHONPATH": str(package.parent),
            "HOME": str(tmp_path / "home"),
            "TMPDIR": str(tmp_path / "temp"),
        },
    }
    model = shutil.copy(Path(__file__).parent / "fixtures" / "format-1.nextplace", tmp_path)
    command = [sys.executable, "-c", "from nextplace.cli import main; main()", "predict", model, "--all"]
    first, second = (
        subprocess.run(command, env=environment, capture_output=True, text=True) for _ in range(2)
    )
    assert (first.returncode, second.returncode) == (0, 0), first.stderr
    assert first.stdout == second.stdout != ""
    assert "Compiling" in first.stderr
    assert "Compiling" not in second.stderr
    assert list((tmp_path / "temp").glob("nextplace-kernels-*/*.nbc"))
