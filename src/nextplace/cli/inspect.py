"""`nextplace inspect`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from nextplace.cli.options import AsJson, Files, ReadFlags, with_reading
from nextplace.cli.outputs import check_outputs


@with_reading
def inspect(
    files: Files,
    reading: ReadFlags,
    as_json: AsJson = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the cleaned log here.")
    ] = None,
) -> None:
    """Show how a file is read, what is dropped, and how predictable it looks."""
    from nextplace import readers
    from nextplace.util.writing import check_table_path, write_table

    if output:
        check_outputs([check_table_path(output)], [*files, reading.friends, reading.places, reading.within])
    found = readers.inspect(files, **reading.keywords)
    found = replace(found, checkins=reading.cut(found.checkins))
    if output:
        write_table(found.checkins.to_frame(), output)
    print(json.dumps(found.to_dict(), indent=2) if as_json else found)
