"""What the commands that work on a saved model share."""

from pathlib import Path
from typing import Annotated

import typer

SavedModel = Annotated[Path, typer.Argument(metavar="MODEL", help="A model that `nextplace fit` saved.")]


def model_among(files: list[Path]) -> Path | None:
    """The saved model that stands in for a file of check-ins, if that is what was given."""
    from nextplace.predictor.store import is_model

    return files[0] if len(files) == 1 and is_model(files[0]) else None


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
