"""`nextplace download`."""

import sys
from typing import Annotated

import typer


def download(
    name: Annotated[str, typer.Argument(help="gowalla, brightkite, foursquare-nyc or foursquare-tky.")],
) -> None:
    """Fetch a public data set from its publisher, and print where its check-ins are."""
    from nextplace.readers.download import download, published

    print(download(name))
    print(f"If you use this data, cite:\n{published(name).citation}", file=sys.stderr)
