"""A file that lists place ids."""

import re
from typing import Any

from nextplace.errors import NextplaceError
from nextplace.readers.columns.lists import place_rows
from nextplace.readers.formats.encoding import as_utf8
from nextplace.readers.formats.files import Folder, InputFile, opened
from nextplace.readers.formats.folders import usable
from nextplace.readers.formats.header import Expected
from nextplace.readers.formats.sources import tables_in
from nextplace.readers.options import ReadOptions
from nextplace.readers.roles import candidates, normalised, recognised
from nextplace.readers.values import as_id


def read_place_ids(source: Any) -> list[str]:
    """The ids in a table that has a place column, or in a text file with one on each line."""
    return list(dict.fromkeys(_place_ids(opened(source))))


def _place_ids(file: InputFile | Folder) -> list[str]:
    if isinstance(file, Folder):
        if not (members := usable(file, {})):
            raise NextplaceError(f"{file.name} holds no table. Name the file to read.")
        return [place for member in members for place in _place_ids(file.load(member))]
    lines = (
        [] if file.is_binary else list(filter(None, map(as_id, as_utf8(file, None)[0].decode().splitlines())))
    )
    if file.is_binary or (lines and _opens_table(lines[0])):
        tables = tables_in(file, Expected(file.name, named=["id"]), {})
        return [place for table in tables for place in place_rows(table, ReadOptions())["place"].to_pylist()]
    return [line[1:-1] if line[0] == line[-1] == '"' else line for line in lines]


def _opens_table(line: str) -> bool:
    names = re.split(r"[,;\t|]", line)
    headings = [name for name in names if len(names) > 1 or recognised([name])]  # "hotel" alone is an id
    return line[0] in "[{" or "id" in map(normalised, names) or "place" in candidates(headings)
