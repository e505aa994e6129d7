"""`nextplace fit`"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextplace.cli.options import Device, Files, Ray, ReadFlags, Seed, Settings, pairs, with_reading
from nextplace.cli.saved import model_among
from nextplace.errors import NextplaceError
from nextplace.util.terminal import counted

if TYPE_CHECKING:
    from nextplace.predictor.shards.single import Size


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
    shards: Annotated[
        int | None,
        typer.Option(metavar="N", help="Split the log by where its people live, into a folder of N models."),
    ] = None,
    ray: Ray = None,
) -> None:
    """Fit a model on check-ins and save it.

    FILE may be a saved model: it is then fitted afresh on every check-in that it holds. With --ray and no
    --shards, their number follows from the workers' memory.
    """
    from nextplace import on_ray
    from nextplace.predictor.shards import is_sharded
    from nextplace.sharding import fit_folder

    started, saved = time.monotonic(), model_among(files)
    if saved and reading != ReadFlags():
        raise NextplaceError("A saved model is fitted as it stands. Add to it with nextplace update.")
    if shards is None and ray is None and not (saved and is_sharded(saved)):
        name, size = _fit_file(files, saved, reading, output, model, pairs(settings), seed, device)
    elif reading.area:
        raise NextplaceError("--box and --within cut out one area, so they do not go with shards.")
    else:
        with on_ray(ray, "cpu"):
            name, size, shards = fit_folder(
                files, output, shards, model, pairs(settings), seed, reading.keywords
            )
    parts = f", in {shards} shards" * ((shards or 1) > 1)
    print(
        f"Fitted {name} on {', '.join(map(counted, size, ('check-in', 'user', 'place')))} "
        f"in {time.monotonic() - started:.1f} s. Saved {output}{parts}."
    )


def _fit_file(
    files: list[Path],
    saved: Path | None,
    reading: ReadFlags,
    output: Path,
    model: str | None,
    settings: dict[str, str],
    seed: int,
    device: str,
) -> tuple[str, "Size"]:
    from nextplace.predictor import memory, store
    from nextplace.predictor.fitting import fit_replica
    from nextplace.predictor.removals import without_unused
    from nextplace.predictor.shards import is_sharded
    from nextplace.predictor.shards.single import Size

    if is_sharded(output):
        raise NextplaceError(f"{output} is a model in shards. Give --shards, or choose another name.")
    store.check_target(output)
    memory.check_files(files)
    source = store.Replica.open(saved.resolve()) if saved else lambda: without_unused(reading.read(files))
    replica = fit_replica(source, model, settings, seed, device, store.checkpoint_of(output))
    name, size = replica.fitted.name, Size.of(replica.fitted)
    replica.save(output.resolve())
    store.remove_checkpoint(output)
    return name, size
