"""`nextplace fit`"""

import time
from pathlib import Path
from typing import Annotated

import typer

from nextplace.cli.options import Device, Files, ReadFlags, Seed, Settings, pairs, with_reading
from nextplace.errors import NextplaceError
from nextplace.util.terminal import counted

SavedModel = Annotated[Path, typer.Argument(metavar="MODEL", help="A model that `nextplace fit` saved.")]


@with_reading
def fit(
    files: Files,
    reading: ReadFlags,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to save the model.")],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="One of `nextplace models`.  [default: ranker]")
    ] = None,
    settings: Settings = None,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Fit a model on check-ins and save it.

    FILE may be a saved model: it is then fitted afresh on every check-in that it holds.
    """
    from nextplace.predictor import store
    from nextplace.predictor.fitting import fit_replica
    from nextplace.predictor.removals import without_unused

    started = time.monotonic()
    store.check_target(output)
    if (saved := model_among(files)) and reading != ReadFlags():
        raise NextplaceError("A saved model is fitted as it stands. Add to it with nextplace update.")
    source = store.Replica.open(saved.resolve()) if saved else lambda: without_unused(reading.read(files))
    replica = fit_replica(source, model, pairs(settings), seed, device, store.checkpoint_of(output))
    name, log = replica.fitted.name, replica.fitted.log
    sizes = [(len(log), "check-in"), (len(log.users), "user"), (len(log.places), "place")]
    replica.save(output.resolve())
    store.remove_checkpoint(output)
    print(
        f"Fitted {name} on {', '.join(counted(*size) for size in sizes)} "
        f"in {time.monotonic() - started:.1f} s. Saved {output}."
    )


def model_among(files: list[Path]) -> Path | None:
    """The saved model that stands in for a file of check-ins, if that is what was given."""
    from nextplace.predictor.store import is_model

    return files[0] if len(files) == 1 and is_model(files[0]) else None
