"""What a backtest was given, so that its report can say."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from nextplace.models.contract import Model
from nextplace.util.terminal import printable


class Setup(NamedTuple):
    files: str = ""
    given: Mapping[str, Any] = {}  # the caller's options and settings
    settings: Mapping[str, Mapping[str, Any]] = {}  # all of them, by built-in model


def setup_of(
    source: Any, options: Mapping[str, Any], settings: Mapping[str, Any] | None, models: Mapping[str, Any]
) -> Setup:
    return Setup(
        file_names(source),
        {key: value for key, value in options.items() if value} | dict(settings or {}),
        {name: model.settings.model_dump() for name, model in models.items() if isinstance(model, Model)},
    )


def file_names(source: Any) -> str:
    """The files among what `read` takes, without their folders, which may name a person."""
    sources = source if isinstance(source, list | tuple) else [source]
    paths = [Path(each) for each in sources if isinstance(each, str | os.PathLike)]
    return ", ".join(
        printable("standard input" if str(path) == "-" else path.absolute().name) for path in paths
    )


def listed(settings: Mapping[str, Any]) -> str:
    """Settings as `--set` takes them.

    >>> listed({"epochs": 2, "social": False, "preset": "paper"})
    'epochs=2, social=false, preset=paper'
    """
    return ", ".join(
        printable(f"{key}={json.dumps(value) if isinstance(value, bool | None) else value}")
        for key, value in settings.items()
    )
