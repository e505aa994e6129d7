"""`nextplace update`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextplace.cli.fit import SavedModel, model_among
from nextplace.cli.options import ReadFlags, with_reading
from nextplace.errors import NextplaceError
from nextplace.util.terminal import counted

if TYPE_CHECKING:
    from nextplace.data.checkins import Checkins
    from nextplace.predictor.fitted import Fitted
    from nextplace.predictor.store import WorkingCopy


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
    from nextplace import load
    from nextplace.predictor.store import Replica

    if not (files or reading.places or reading.friends):
        raise NextplaceError("There is nothing to take in. Give a FILE of check-ins, --places or --friends.")
    if not files and (reading.box or reading.within):
        raise NextplaceError("--box and --within go with a FILE of check-ins.")

    def read(fitted: "Fitted") -> "Checkins":
        other = model_among(files or [])
        return reading.cut(
            fitted.read_next(load(other).checkins if other else files or [], **reading.keywords)
        )

    def add(working: "WorkingCopy") -> list[str]:
        batch = read(working.fitted) if early is None else early
        changed = int((working.fitted.log.catalogue.changed_by(batch.places) & batch.places.listed).sum())
        pairs = len(working.fitted.log.friendships)
        added, log = working.add(batch), working.fitted.log
        skipped = f", and skipped {len(batch) - added:,} that it had" * (added < len(batch))
        lines = [
            (files, f"Added {counted(added, 'check-in')} to {model}{skipped}. It holds {len(log):,}."),
            (reading.places, f"The list changed or added {counted(changed, 'place')}."),
            (reading.friends, f"Added {counted(len(log.friendships) - pairs, 'friendship')}."),
        ]
        return [line for given, line in lines if given]

    replica = Replica.open(model)
    # Other writers wait while the file is locked, so rows are read first unless they continue what it holds.
    early = None if replica.fitted.forms_places or len(replica.fitted.pending) else read(replica.fitted)
    print("\n".join(replica.write(model, add)))
