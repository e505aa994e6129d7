"""`nextplace predict`"""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextplace.cli.options import AsJson, Ray, ReadFlags, with_reading
from nextplace.cli.outputs import check_outputs
from nextplace.cli.saved import SavedModel
from nextplace.errors import NextplaceError
from nextplace.util.terminal import printable

if TYPE_CHECKING:
    import pandas as pd

_JSON_SUFFIXES = (".json", ".geojson")


@with_reading
def predict(
    model: SavedModel,
    reading: ReadFlags,
    user: Annotated[str | None, typer.Option(metavar="ID", help="Predict for this user.")] = None,
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Predict from these check-ins, without storing them.")
    ] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Predict for every user.")] = False,
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="When the visit happens; with no zone, on the user's own clock."),
    ] = None,
    k: Annotated[int, typer.Option("-k", metavar="N", help="How many places to list, up to 1,000.")] = 10,
    new_only: Annotated[bool, typer.Option("--new-only", help="Only places new to the user.")] = False,
    near: Annotated[str | None, typer.Option(metavar="LAT,LON", help="Only places near here.")] = None,
    radius_km: Annotated[float | None, typer.Option(metavar="R", help="How far --near reaches.")] = None,
    among: Annotated[Path | None, typer.Option(metavar="FILE", help="Only the places listed here.")] = None,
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
    _check_output(output, [model, history, among], as_json)

    from nextplace import load, on_ray
    from nextplace.cluster.parts import write_parts

    predictor = load(model)
    options: dict[str, Any] = {"at": at, "k": k, "new_only": new_only, "near": near, "radius_km": radius_km}
    options |= {"among": among, "explain": explain}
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
            print(aligned(table))


def aligned(table: "pd.DataFrame") -> str:
    """Predictions for people to read: numbers to the right, and text to the left."""
    from rich.cells import cell_len

    patterns = {"rank": "{}", "probability": "{:.1%}", "lat": "{:.5f}", "lon": "{:.5f}"}
    columns = []
    for name, values in table.items():
        shown = values.astype(object).map(patterns.get(str(name), "{}").format, na_action="ignore")
        cells = [str(name), *(printable(each) if isinstance(each, str) else "" for each in shown)]
        width = max(map(cell_len, cells))
        padded = ((cell, " " * (width - cell_len(cell))) for cell in cells)
        columns.append([room + cell if name in patterns else cell + room for cell, room in padded])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
