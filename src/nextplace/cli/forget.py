"""`nextplace forget`"""

from typing import Annotated

import typer

from nextplace.cli.fit import SavedModel
from nextplace.util.terminal import counted


def forget(
    model: SavedModel, user: Annotated[str, typer.Option(metavar="ID", help="Whom to forget.")]
) -> None:
    """Remove a user from every byte of a saved model."""
    from nextplace.predictor import store
    from nextplace.readers import as_id

    with store.LiveModel(model) as live:
        gone = live.forget(as_id(user))
    print(
        f"Forgot {user!r}: {counted(gone.checkins, 'check-in')}, {counted(gone.friendships, 'friendship')} "
        f"and {counted(gone.places, 'place')} that nobody else visited.\n{gone.remains}\n"
        "The files that the model was made from, and any copies of it, are unchanged."
    )
