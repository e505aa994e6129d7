"""`nextplace evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from nextplace.cli.options import AsJson, Device, Files, Ray, ReadFlags, Seed, Settings, pairs, with_reading
from nextplace.cli.outputs import check_outputs
from nextplace.errors import NextplaceError

PROTOCOLS = "How to make the cases: chronological, anytime, getnext, geolife, mactp or eagru."
TestFrom = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Test from this time on, or with `split`, as the file's column says."),
]
TimeKnown = Annotated[bool, typer.Option("--time-known", help="Tell the models when the next visit happens.")]
NewOnly = Annotated[
    bool, typer.Option("--new-only", help="Test first visits alone, and rank only places new to the user.")
]


@with_reading
def evaluate(
    files: Files,
    reading: ReadFlags,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="The models to compare, or all. The default is ranker."),
    ] = None,
    task: Annotated[
        str, typer.Option(metavar="NAME", help="What is asked: next, horizon, when or footfall.")
    ] = "next",
    protocol: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"{PROTOCOLS} The default shows the first two.")
    ] = None,
    test_from: TestFrom = None,
    time_known: TimeKnown = False,
    new_only: NewOnly = False,
    validation: Annotated[
        bool, typer.Option("--validation", help="Score the validation part, and leave the test part unseen.")
    ] = False,
    settings: Settings = None,
    seed: Seed = 0,
    seeds: Annotated[int, typer.Option(metavar="N", help="Fit each model N times, and show the spread.")] = 1,
    device: Device = "auto",
    ray: Ray = None,
    as_json: AsJson = False,
    cases: Annotated[
        Path | None, typer.Option(metavar="OUT.csv", help="Write each model's answer to each case.")
    ] = None,
    table: Annotated[
        list[Path] | None, typer.Option(metavar="OUT", help="Write the comparison as .md, .tex or .csv.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="OUT.html", help="Write a page with charts.")] = None,
    export_cases: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Only write the cases, for a model that runs elsewhere."),
    ] = None,
    answers: Annotated[
        list[str] | None, typer.Option(metavar="NAME=FILE", help="Score ranked lists for exported cases.")
    ] = None,
) -> None:
    """Backtest models on the same cases, beside the counting models."""
    from nextplace import evaluation, on_ray
    from nextplace.models import FORECASTERS, MODELS
    from nextplace.report import check_report_path, write_report
    from nextplace.util.progress import notice
    from nextplace.util.tables import check_export_path
    from nextplace.util.terminal import printable
    from nextplace.util.writing import check_table_path, write_table

    options: dict[str, Any] = {"test_from": test_from, "time_known": time_known, "new_only": new_only}
    options |= {"validation": validation, "settings": pairs(settings), "seed": seed}
    options |= {"protocol": protocol} if protocol is not None else {}
    if export_cases:
        if task != "next":
            raise NextplaceError("--export-cases writes the cases of the next place. Leave out --task.")
        if model or answers or cases or table or report or as_json:
            raise NextplaceError(
                "--export-cases runs no model. Leave out the options for models and results."
            )
        exported = evaluation.export_cases(reading.read(files), export_cases, **options)
        notice(f"Wrote {len(exported):,} cases, fingerprint {exported.fingerprint[0]}, to {export_cases}.")
        return

    lists = {printable(name): Path(path) for name, path in pairs(answers, "--answers").items()}
    names = [name.strip() for given in model or () for name in given.split(",") if name.strip()]
    every = MODELS if task == "next" else FORECASTERS
    names = [each for name in names for each in (every if name == "all" else [name])]
    outputs = [cases and check_table_path(cases), report and check_report_path(report)]
    outputs += [check_export_path(path) for path in table or ()]
    check_outputs(outputs, [*files, reading.friends, reading.places, *lists.values()])

    names = names or ([] if lists else ["ranker"])
    checkins = reading.read(files)
    with on_ray(ray, device):
        result = evaluation.evaluate(
            checkins, names, task=task, seeds=seeds, device=device, answers=lists, **options
        )
    print(json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else result)
    if cases:
        write_table(result.cases(), cases)
    for path in table or ():
        result.save_table(path)
    if report:
        write_report(result, report, source=reading.describe(files))
    if result.failures:
        raise typer.Exit(1)
