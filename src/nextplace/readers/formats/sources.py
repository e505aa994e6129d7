"""Whatever the caller gives -> tables."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from nextplace.readers import layouts
from nextplace.readers.formats.delimited import read_delimited
from nextplace.readers.formats.files import InputFile, files_in, utf8
from nextplace.readers.formats.json_files import LINE_SUFFIXES, read_json
from nextplace.readers.formats.memory import from_memory
from nextplace.readers.formats.parquet import read_parquet
from nextplace.readers.formats.table import RawTable
from nextplace.readers.formats.workbook import read_workbook


def tables_in(source: Any, named: Collection[str], name: str) -> list[RawTable]:
    """The tables in a source or a list of them. Those in memory go by `name` in messages."""
    if source is None:
        return []
    if _is_list_of_sources(source):
        return [table for each in source for table in tables_in(each, named, name)]
    if isinstance(source, RawTable):
        return [source]
    if isinstance(source, InputFile):
        return _tables(source, named)
    if isinstance(source, str | os.PathLike) or callable(getattr(type(source), "read", None)):
        return [table for file in files_in(source) for table in _tables(file, named)]
    return [from_memory(source, name)]


def with_companions(source: Any, friends: bool) -> Any:
    """A source, and the files that were published with it."""
    sources = list(source) if _is_list_of_sources(source) else [source]
    paths = [Path(each).expanduser() for each in sources if isinstance(each, str | os.PathLike)]
    beside = {each: None for path in paths for each in layouts.companions(path, friends) if each not in paths}
    return [*sources, *beside] if beside else source


def _is_list_of_sources(source: Any) -> bool:
    if not isinstance(source, list | tuple) or not source:
        return False
    return isinstance(source[0], str | os.PathLike) or hasattr(source[0], "columns")


def _tables(file: InputFile, named: Collection[str]) -> list[RawTable]:
    if file.is_binary:
        return [read_parquet(file)] if file.data.startswith(b"PAR1") else read_workbook(file, named)
    text, encoding = utf8(file)
    file.data = b""  # whoever still holds the file should not keep its bytes alive
    is_json = file.suffix not in (".csv", ".tsv") and re.match(rb"\s*[\[{]", text)
    if is_json or (file.suffix in (".json", ".geojson", *LINE_SUFFIXES) and text.strip()):
        return [read_json(text, file.name, file.suffix)]
    return [read_delimited(text, file.name, encoding, named)]
