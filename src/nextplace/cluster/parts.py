"""Partitioned Parquet: a folder that readers take for one table."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from nextplace.errors import NextplaceError
from nextplace.util.writing import write_table


def write_parts(tables: Iterable[pd.DataFrame], folder: Path) -> None:
    """A file for each table, in a new owner-only folder that appears only once it is whole."""
    if folder.exists() or not folder.parent.is_dir():
        raise NextplaceError(f"Cannot make the folder {folder}. Give a new name, in a folder that exists.")
    with tempfile.TemporaryDirectory(prefix=".nextplace-", dir=folder.parent) as scratch:
        draft = Path(scratch) / "parts"
        draft.mkdir(mode=0o700)
        for number, table in enumerate(tables):
            write_table(table, draft / f"part-{number:06}.parquet")
        draft.rename(folder)
