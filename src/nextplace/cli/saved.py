"""The MODEL argument."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from nextplace.predictor import Predictor
    from nextplace.predictor.shards import Shards

SavedModel = Annotated[Path, typer.Argument(metavar="MODEL", help="A model that `nextplace fit` saved.")]


def to_ask(model: Path) -> "Predictor":
    """A command passes over the shards once, so it holds one at a time."""
    from nextplace.predictor import Predictor
    from nextplace.predictor.shards import open_shards

    return Predictor._of(open_shards(model, keep=False))


def to_change(model: Path) -> "Shards":
    from nextplace.predictor.shards import open_shards

    return open_shards(model, live=True, keep=False)


def model_among(files: list[Path]) -> Path | None:
    """The saved model that stands in for a file of check-ins, if that is what was given."""
    from nextplace.predictor.shards import is_sharded
    from nextplace.predictor.store import is_model

    return files[0] if len(files) == 1 and (is_sharded(files[0]) or is_model(files[0])) else None
