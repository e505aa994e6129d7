"""Handing over an answer: as a table in a terminal, CSV in a pipe, JSON, or a file."""

import sys
from collections.abc import Iterable, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextplace.cli.outputs import check_outputs
from nextplace.errors import NextplaceError

if TYPE_CHECKING:
    import pandas as pd

_JSON_SUFFIXES = (".json", ".geojson")
FORMATS = {
    "rank": "{}",
    "probability": "{:.1%}",
    "lat": "{:.5f}",
    "lon": "{:.5f}",
    "utc_offset_minutes": "{}",
}

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="OUT", help="Write .csv, .csv.gz, .parquet, .json or .geojson."),
]


def check_output(output: Path | None, inputs: list[Path | None], as_json: bool) -> None:
    if output is None:
        return
    from nextplace.util.writing import SUFFIXES

    allowed = _JSON_SUFFIXES if as_json else SUFFIXES + _JSON_SUFFIXES
    if not output.name.lower().endswith(allowed):
        raise NextplaceError(f"Cannot tell how to write {output}. End its name with {', '.join(allowed)}.")
    check_outputs([output], inputs)


def deliver(
    tables: "Iterable[pd.DataFrame]", output: Path | None, as_json: bool, formats: Mapping[str, str] = FORMATS
) -> None:
    from nextplace.predictor.formats import json_chunks
    from nextplace.util.tables import aligned
    from nextplace.util.writing import csv_chunks, replacing, write_table

    rest = iter(tables)
    # A refusal comes before any output, and an answer in one part clears its progress bar first.
    tables = chain(list(islice(rest, 2)), rest)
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
            print(aligned(table, formats))
