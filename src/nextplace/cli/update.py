"""`nextplace update`"""

from pathlib import Path
from typing import Annotated

import typer

from nextplace.cli.options import ReadFlags, with_reading
from nextplace.cli.saved import SavedModel, model_among, to_ask, to_change
from nextplace.errors import NextplaceError
from nextplace.util.terminal import counted


@with_reading
def update(
    model: SavedModel,
    reading: ReadFlags,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE", help="Check-ins: files, folders or archives, or - for standard input."
        ),
    ] = None,
) -> None:
    """Add check-ins to a saved model, or change its places, with no retraining.

    Rows that it already has are skipped. FILE may be another saved model. A list in --places renames, moves,
    closes or reopens the places that it names.
    """
    from nextplace.predictor import changes

    if not (files or reading.places or reading.friends):
        raise NextplaceError("There is nothing to take in. Give a FILE of check-ins, --places or --friends.")
    if not files and (reading.box or reading.within):
        raise NextplaceError("--box and --within go with a FILE of check-ins.")

    shards, other = to_change(model), model_among(files or [])
    source = to_ask(other).checkins if other else files or []
    read, added, friendships, places = changes.update(shards, source, reading.keywords, reading.area)
    if files:
        skipped = f", and skipped {read - added:,} that it had" * (added < read)
        print(f"Added {counted(added, 'check-in')} to {model}{skipped}. It holds {shards.size().checkins:,}.")
    if reading.places:
        print(f"The list changed or added {counted(places, 'place')}.")
    if reading.friends:
        print(f"Added {counted(friendships, 'friendship')}.")
