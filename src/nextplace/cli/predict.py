"""`nextplace predict`"""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextplace.cli.fit import SavedModel
from nextplace.cli.options import AsJson, Ray, ReadFlags, with_reading
from nextplace.cli.outputs import check_outputs
from nextplace.errors import NextplaceError

if TYPE_CHECKING:
    import pandas as pd

_JSON_SUFFIXES = (".json", ".geojson")
FORMATS = {"rank": "{}", "probability": "{:.1%}", "lat": "{:.5f}", "lon": "{:.5f}"}


@with_reading
def predict(
    model: SavedModel,
    reading: ReadFlags,
    user: Annotated[str | None, typer.Option(metavar="ID", help="Predict for this user.")] = None,
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Predict from these check-ins, without storing them.")
    ] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Predict for every user.")] = False,
    as_of: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="When the question is asked, or now.  [default: the log's end]"),
    ] = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="When the visit happens; with no zone, on the user's own clock."),
    ] = None,
    here: Annotated[
        str | None, typer.Option(metavar="LAT,LON", help="As if the user had just checked in here.")
    ] = None,
    k: Annotated[int, typer.Option("-k", metavar="N", help="How many places to list, up to 1,000.")] = 10,
    new_only: Annotated[bool, typer.Option("--new-only", help="Only places new to the user.")] = False,
    near: Annotated[str | None, typer.Option(metavar="LAT,LON", help="Only places near here.")] = None,
    radius_km: Annotated[float | None, typer.Option(metavar="R", help="How far --near reaches.")] = None,
    among: Annotated[Path | None, typer.Option(metavar="FILE", help="Only the places listed here.")] = None,
    category: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only places of this category. Repeat it for more."),
    ] = None,
    exclude: Annotated[
        Path | None, typer.Option(metavar="FILE", help="None of the places listed here.")
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Give a reason for each place.")] = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="OUT", help="Write .csv, .csv.gz, .parquet, .json or .geojson."
        ),
    ] = None,
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """List the likeliest next places: as a table in a terminal, and as CSV in a pipe."""
    if everyone == (user is not None or history is not None):
        raise NextplaceError("Say whom to predict for, with one of --user ID, --history FILE and --all.")
    if history is None and reading != ReadFlags():
        raise NextplaceError("Options that say how to read a file need --history FILE.")
    if ray is not None and not everyone:
        raise NextplaceError("--ray shares out the users, so it needs --all.")
    _check_output(output, [model, history, among, exclude], as_json)

    from nextplace import load, on_ray
    from nextplace.util.writing import write_parts

    predictor = load(model)
    options: dict[str, Any] = {"at": at, "k": k, "new_only": new_only, "near": near, "radius_km": radius_km}
    options |= {"as_of": as_of, "here": here, "among": among, "exclude": exclude, "explain": explain}
    options["category"] = category or None
    if everyone:
        with on_ray(ray, "cpu"):
            if ray is not None and output is not None and output.suffix.lower() == ".parquet":
                write_parts(predictor.predict_batches(**options), output)
            else:
                _deliver(predictor.predict_batches(**options), output, as_json)
        return
    if history is not None:
        options["history"] = reading.cut(predictor.fitted.read(history, one_person=True, **reading.keywords))
    _deliver([predictor.predict(user, **options)], output, as_json)


def _check_output(output: Path | None, inputs: list[Path | None], as_json: bool) -> None:
    if output is None:
        return
    from nextplace.util.writing import SUFFIXES

    allowed = _JSON_SUFFIXES if as_json else SUFFIXES + _JSON_SUFFIXES
    if not output.name.lower().endswith(allowed):
        raise NextplaceError(f"Cannot tell how to write {output}. End its name with {', '.join(allowed)}.")
    check_outputs([output], inputs)


def _deliver(tables: "Iterable[pd.DataFrame]", output: Path | None, as_json: bool) -> None:
    from nextplace.predictor.formats import json_chunks
    from nextplace.util.tables import aligned
    from nextplace.util.writing import csv_chunks, replacing, write_table

    if output is not None and output.suffix.lower() in _JSON_SUFFIXES:
        with replacing(output) as file:
            file.writelines(json_chunks(tables, geojson=output.suffix.lower() == ".geojson"))
    elif output is not None:
        write_table(tables, output)
    elif as_json or not sys.stdout.isatty():
        sys.stdout.buffer.writelines(json_chunks(tables) if as_json else csv_chunks(tables))
        sys.stdout.buffer.flush()
    else:
        for table in tables:
            print(aligned(table, FORMATS))
