"""`nextplace fit`"""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from nextplace.cli.options import Device, Files, Reading, Seed, Settings, pairs, with_reading
from nextplace.cli.saved import counted, model_among
from nextplace.errors import NextplaceError


@with_reading
def fit(
    files: Files,
    reading: Reading,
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
    from nextplace import models, predictor, store

    started = time.monotonic()
    store.check_target(output)
    with ExitStack() as stack:
        name, values, live = model or "ranker", dict[str, object](pairs(settings)), None
        if saved := model_among(files):
            if reading != Reading():
                raise NextplaceError("A saved model is fitted as it stands. Add to it with nextplace update.")
            live = stack.enter_context(store.LiveModel(saved))
            name = model or live.fitted.name
            if name == live.fitted.name and "preset" not in values:
                values = live.fitted.model.settings.model_dump(mode="json") | values
        models.create(name, values)  # a wrong name or setting shows before a long read
        checkins = live.fitted.checkins() if live else reading.read(files)
        fitted = predictor.fit(checkins, name, values, seed, device, store.checkpoint_of(output))
        if live and saved and output.exists() and output.samefile(saved):
            live.adopt(fitted.fitted)
        else:
            fitted.save(output)
    store.remove_checkpoint(output)
    sizes = [(len(checkins), "check-in"), (len(checkins.users), "user"), (len(checkins.places), "place")]
    print(
        f"Fitted {name} on {', '.join(counted(*size) for size in sizes)} "
        f"in {time.monotonic() - started:.1f} s. Saved {output}."
    )
