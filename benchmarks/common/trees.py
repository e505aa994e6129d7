"""Running another version of nextplace with this environment's Python and libraries."""

import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]


def environment_for(tree: Path, libraries: Path) -> dict[str, str]:
    """Variables that put a source tree on the path. What only it depends on is installed in `libraries`."""
    needs = tomllib.loads((tree / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    path = [str(folder.resolve()) for folder in (tree / "src", libraries, ROOT)]
    lacking = [
        need
        for need in needs
        if not any(distributions(name=re.match(r"[\w.-]+", need)[0], path=path + sys.path))
    ]
    if lacking:
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "-q", "--target", libraries, *lacking], check=True
        )
    return os.environ | {"PYTHONPATH": os.pathsep.join(path)}
