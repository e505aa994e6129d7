"""Whatever the caller gives -> tables."""

import os
import re
from pathlib import Path
from typing import Any

from nextplace.readers import layouts
from nextplace.readers.audit import NotATableError
from nextplace.readers.formats import tracks
from nextplace.readers.formats.delimited import read_delimited
from nextplace.readers.formats.encoding import as_utf8, guess_note
from nextplace.readers.formats.files import Folder, InputFile, opened
from nextplace.readers.formats.folders import tables_in_folder
from nextplace.readers.formats.header import Expected
from nextplace.readers.formats.json_files import LINE_SUFFIXES, read_json
from nextplace.readers.formats.memory import from_memory
from nextplace.readers.formats.parquet import read_parquet
from nextplace.readers.formats.table import RawTable
from nextplace.readers.formats.workbook import read_workbook
from nextplace.util.terminal import printable


def tables_in(source: Any, expected: Expected, passed_over: dict[str, str]) -> list[RawTable]:
    """The tables in a source or a list of them. Files that are left out go into `passed_over`."""
    if source is None:
        return []
    if _is_list_of_sources(source):
        unused = {each: layouts.why_unused(Path(each).name) for each in source if _is_path(each)}
        unused = {each: why for each, why in unused.items() if why and len(source) > 1}
        passed_over |= {printable(each): str(why) for each, why in unused.items()}
        used = [each for each in source if not (_is_path(each) and each in unused)] or source
        return [table for each in used for table in tables_in(each, expected, passed_over)]
    if isinstance(source, RawTable):
        return [source]
    if isinstance(source, Folder):
        return tables_in_folder(source, lambda each: tables_in(each, expected, passed_over), passed_over)
    if isinstance(source, InputFile):
        return _tables(source, expected)
    if _is_path(source) or callable(getattr(type(source), "read", None)):
        return tables_in(opened(source), expected, passed_over)
    return [from_memory(source, expected.name)]


def with_companions(source: Any, friends: bool) -> Any:
    """A source, and the files that were published with it."""
    sources = list(source) if _is_list_of_sources(source) else [source]
    paths = [Path(each).expanduser() for each in sources if _is_path(each)]
    beside = {each: None for path in paths for each in layouts.companions(path, friends) if each not in paths}
    return [*sources, *beside] if beside else source


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_list_of_sources(source: Any) -> bool:
    if not isinstance(source, list | tuple) or not source:
        return False
    return _is_path(source[0]) or hasattr(source[0], "columns")


def _tables(file: InputFile, expected: Expected) -> list[RawTable]:
    if file.is_binary:
        return [read_parquet(file)] if file.data.startswith(b"PAR1") else read_workbook(file, expected)
    text, encoding = as_utf8(file, expected.encoding)
    file.data = b""  # whoever still holds the file should not keep its bytes alive
    if track := tracks.read_track(text, file):
        return [track]
    if re.match(rb"(?i)\s*<(\?xml|!doctype|html|kml)", text):
        raise NotATableError(file.name, "it is not a supported format", "Of XML, only GPX is read.")
    is_json = file.suffix not in (".csv", ".tsv") and re.match(rb"\s*[\[{]", text)
    if is_json or (file.suffix in (".json", ".geojson", *LINE_SUFFIXES) and text.strip()):
        tables = [read_json(text, file.name, file.suffix)]
    else:
        tables = [read_delimited(text, file.name, expected)]
    tables[0].audit.format += f", {encoding}"
    if not expected.encoding and not encoding.startswith("utf"):
        tables[0].audit.notes.append(guess_note(text, encoding))
    return tables
