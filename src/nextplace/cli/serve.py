"""`nextplace serve`"""

from typing import Annotated

import typer

from nextplace.cli.saved import SavedModel
from nextplace.errors import require


def serve(
    model: SavedModel,
    host: Annotated[
        str, typer.Option(metavar="H", help="Where to listen. Any address but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="P", help="0 picks a free port.")] = 8000,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="NEXTPLACE_TOKEN",
            metavar="SECRET",
            help="What clients must send as a bearer token. Prefer the variable: `ps` shows arguments.",
        ),
    ] = None,
) -> None:
    """Serve predictions and take check-ins over HTTP, with a map at /."""
    require("xstatic.pkg.leaflet", "serve")
    require("nextplace.server", "serve").serve(model, host, port, token)
