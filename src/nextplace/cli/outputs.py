"""Checking where a command will write, before it starts on long work."""

from collections.abc import Iterable
from pathlib import Path

from nextplace.errors import NextplaceError


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse a path that cannot be written, or that would replace an input or another output."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise NextplaceError(
                f"Writing {path} would replace another file of this command. Choose another name."
            )
        if path.is_dir() or not path.parent.is_dir():
            raise NextplaceError(f"Cannot write {path}. Name a file in a folder that exists.")
        taken.add(path.resolve())
