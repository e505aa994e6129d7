"""Print pip constraints that hold each dependency in pyproject.toml, extras included, at its minimum.

The pins are exact, so minimums that cannot be installed together fail, where a resolver would quietly
go higher. The development tools are left free.
"""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path


def pins(project: dict) -> Iterator[str]:
    extras = [needs for extra, needs in project["optional-dependencies"].items() if extra != "dev"]
    for requirements in (project["dependencies"], *extras):
        for requirement in requirements:
            name = re.split(r"[^\w.-]", requirement)[0]
            if minimum := re.search(r">=\s*([\w.]+)", requirement.partition(";")[0]):
                yield f"{name}=={minimum[1]}"
            elif name != project["name"]:
                raise SystemExit(f"pyproject.toml gives no minimum (>=) for {name}.")


if __name__ == "__main__":
    text = (Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8")
    print(*pins(tomllib.loads(text)["project"]), sep="\n")
