"""`nextplace remove`, `expire` and `forget`"""

from typing import TYPE_CHECKING, Annotated

import typer

from nextplace.cli.options import Files, Ray, ReadFlags, with_reading
from nextplace.cli.saved import SavedModel, to_change
from nextplace.errors import NextplaceError
from nextplace.util.terminal import counted

if TYPE_CHECKING:
    from nextplace.predictor.removals import Removed


@with_reading
def remove(model: SavedModel, files: Files, reading: ReadFlags) -> None:
    """Remove check-ins from every byte of a saved model.

    A row of FILE matches by its user, place and time.
    """
    from nextplace.predictor import changes

    if reading.friends:
        raise NextplaceError("remove takes check-ins, not --friends. Friendships go with their user.")
    removed, rows = changes.remove(to_change(model), files, reading.keywords, reading.area)
    missing = rows - removed.checkins
    _report("Removed", removed, f" {missing:,} of the {rows:,} rows are not in the model." * (missing > 0))


def expire(
    model: SavedModel,
    before: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="With no zone, it is read on each check-in's own clock."),
    ] = None,
    older_than: Annotated[
        str | None, typer.Option(metavar="SPAN", help="An age by the wall clock, such as 400d.")
    ] = None,
    ray: Ray = None,
) -> None:
    """Remove old check-ins from every byte of a saved model."""
    from nextplace import on_ray
    from nextplace.predictor import expiry

    shards = to_change(model)
    with on_ray(ray, "cpu"):
        _report("Expired", expiry.expire(shards, before, older_than))


def forget(
    model: SavedModel, user: Annotated[str, typer.Option(metavar="ID", help="Whom to forget.")]
) -> None:
    """Remove a user from every byte of a saved model."""
    from nextplace.predictor import changes
    from nextplace.readers import as_id

    _report(f"Forgot {user!r}:", changes.forget(to_change(model), as_id(user)))


def _report(verb: str, removed: "Removed", more: str = "") -> None:
    print(
        f"{verb} {counted(removed.checkins, 'check-in')}, {counted(removed.users, 'user')}, "
        f"{counted(removed.friendships, 'friendship')} and {counted(removed.places, 'place')}.{more}"
    )
    if removed.checkins:
        print(removed.remains)
    print("The files that the model was made from, and any copies of it, are unchanged.")
