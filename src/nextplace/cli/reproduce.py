"""`nextplace reproduce`."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from nextplace.cli.options import Device, Ray, ReadFlags, Seed, Settings, pairs, with_reading
from nextplace.errors import NextplaceError, require


@with_reading
def reproduce(
    paper: Annotated[str, typer.Argument(metavar="mactp|eagru", help="Whose experiments to run.")],
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", help="A data set each. NAME-friends.csv beside NAME.csv is read too."
        ),
    ],
    reading: ReadFlags,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FOLDER", help="For results. The default is reproduce-PAPER."),
    ] = None,
    only: Annotated[
        str, typer.Option(metavar="A,B", help="Run only these of: comparison, ablation, sweeps.")
    ] = "",
    model: Annotated[
        str, typer.Option(metavar="A,B", help="Compare only these models, and favourites.")
    ] = "",
    baseline_seconds: Annotated[
        float | None, typer.Option(metavar="S", help="Cap the wall time of each baseline's fit.")
    ] = None,
    settings: Settings = None,
    seed: Seed = 0,
    device: Device = "auto",
    ray: Ray = None,
) -> None:
    """Run a paper's experiments, beside its published figures. An interrupted run resumes."""
    from nextplace import on_ray
    from nextplace.experiments.papers.plans import plan_for
    from nextplace.experiments.papers.reproduce import reproduce as run
    from nextplace.util.progress import notice
    from nextplace.util.writing import replacing

    folder = output or Path(f"reproduce-{plan_for(paper).model}")
    if ray is None:  # A cluster may have devices that this machine lacks.
        require("nextplace.models.neural.hardware", "neural").choose_device(device)
    names = [_stem(file) for file in files]
    if len(set(names)) < len(names):
        raise NextplaceError("Each FILE is a data set, known by its name, and two have the same. Rename one.")
    data = {
        name: replace(reading, friends=reading.friends or _friends_beside(file)).read(file)
        for name, file in zip(names, files, strict=True)
    }
    with on_ray(ray, device):
        result = run(
            paper,
            data,
            folder=folder / "cells",
            only=only.replace(",", " ").split(),
            models=model.replace(",", " ").split(),
            settings=pairs(settings),
            baseline_seconds=baseline_seconds,
            seed=seed,
            device=device,
        )
    print(result)
    documents = {folder / f"{paper}-tables.md": result.to_markdown()}
    if find_spec("plotly"):
        from nextplace.experiments.papers.plots import page

        documents[folder / f"{paper}-report.html"] = page(result)
    else:
        notice('For plots, run pip install ".[report]" in the nextplace checkout, then this command again.')
    for path, text in documents.items():
        with replacing(path) as file:
            file.write(text.encode())
        notice(f"Wrote {path}.")
    if result.failures:
        raise typer.Exit(1)


def _stem(file: Path) -> str:
    return Path(file.name.removesuffix(".gz")).stem


def _friends_beside(file: Path) -> Path | None:
    from nextplace.util.progress import notice

    beside = file.parent / f"{_stem(file)}-friends{file.name.removeprefix(_stem(file))}"
    if not beside.is_file():
        return None
    notice(f"Reading friendships from {beside}.")
    return beside
