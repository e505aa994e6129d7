"""`nextplace reproduce`."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextplace.cli.options import Device, Ray, ReadFlags, Seed, Settings, pairs, with_reading
from nextplace.errors import NextplaceError, require

if TYPE_CHECKING:
    from nextplace.experiments.papers.result import Reproduction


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
    seeds: Annotated[
        int, typer.Option(metavar="N", help="Fit the paper's model and its variants N times each.")
    ] = 1,
    device: Device = "auto",
    ray: Ray = None,
) -> None:
    """Run a paper's experiments, beside its published figures. An interrupted run resumes."""
    from nextplace import on_ray
    from nextplace.experiments.papers.plans import plan_for
    from nextplace.experiments.papers.reproduce import reproduce as run
    from nextplace.util.terminal import printable

    folder = output or Path(f"reproduce-{plan_for(paper).model}")
    if ray is None:  # A cluster may have devices that this machine lacks.
        require("nextplace.models.neural.hardware", "neural").choose_device(device)
    names = [printable(_stem(file)) for file in files]
    if len(set(names)) < len(names):
        raise NextplaceError("Each FILE is a data set, known by its name, and two have the same. Rename one.")
    inputs = {
        name: (replace(reading, friends=reading.friends or _friends_beside(file)), file)
        for name, file in zip(names, files, strict=True)
    }
    data = {name: flags.read(file) for name, (flags, file) in inputs.items()}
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
            seeds=seeds,
            device=device,
        )
    result.files = {name: flags.describe(file) for name, (flags, file) in inputs.items()}
    if result.is_empty and not result.failures:
        raise NextplaceError(
            "There is nothing to run. " + " ".join(result.skipped) + " Give other data, or change --only."
        )
    print(result)
    _save(result, folder / f"{paper}-tables.md", folder / f"{paper}-report.html")
    if result.failures:
        raise typer.Exit(1)


def _save(result: "Reproduction", tables: Path, report: Path) -> None:
    from nextplace.experiments.papers.page import reproduction_page
    from nextplace.report.page import render
    from nextplace.util.progress import notice
    from nextplace.util.writing import replacing

    def write(path: Path, text: str) -> None:
        with replacing(path) as file:
            file.write(text.encode())
        notice(f"Wrote {path}.")

    if result.is_empty and (tables.exists() or report.exists()):
        notice(f"This run has no results, so the earlier ones in {tables.parent} were kept.")
        return
    write(tables, result.to_markdown())
    if find_spec("plotly") and find_spec("jinja2"):
        write(report, render(reproduction_page(result)))
    else:
        notice('For plots, run pip install ".[report]" in the nextplace checkout, then this command again.')


def _stem(file: Path) -> str:
    return Path(file.name.removesuffix(".gz")).stem


def _friends_beside(file: Path) -> Path | None:
    from nextplace.util.progress import notice

    beside = file.parent / f"{_stem(file)}-friends{file.name.removeprefix(_stem(file))}"
    if not beside.is_file():
        return None
    notice(f"Reading friendships from {beside}.")
    return beside
