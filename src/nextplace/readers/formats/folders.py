"""Which files of a folder or archive to read."""

import re
from collections.abc import Callable

from nextplace.errors import NextplaceError
from nextplace.readers import layouts
from nextplace.readers.audit import NotATableError
from nextplace.readers.formats.exports import export_in
from nextplace.readers.formats.files import Folder, InputFile, suffix_of
from nextplace.readers.formats.table import RawTable

_SUFFIXES = r"\.(csv|tsv|txt|parquet|jsonl?|ndjson|geojson|xlsx?|gpx|rec|plt|dyna|geo|rel|inter|item|net)"
_HIDDEN = r"(^|/)(\.[^./]|__MACOSX/)"  # such as .ipynb_checkpoints
_NO_DATA = r"(?i)[_~].*|.*(readme|licen[cs]e).*|config\.json"
_FIRST_SHARD, _SHARD_WORK = "shard-0000.model", r".*?-shard-work/"


def tables_in_folder(
    folder: Folder, read: Callable[[InputFile | Folder], list[RawTable]], passed_over: dict[str, str]
) -> list[RawTable]:
    """A person's exported visits, or else the track exported with them, or else every table."""
    groups: dict[str, list[str]] = {"visits": [], "track": [], "tables": []}
    for member in usable(folder, passed_over):
        export = export_in(folder.head(member)) if suffix_of(member) == ".json" else None
        groups[export or "tables"].append(member)

    tables: list[RawTable] = []
    errors: list[NotATableError] = []
    for members in groups.values():
        exported = any(len(table.row_numbers) and table.layout.one_person for table in tables)
        for member in members:
            if exported:
                passed_over[folder.name_of(member)] = "it lies beside an export"
                continue
            try:
                tables += read(folder.load(member))
            except NotATableError as error:
                passed_over[error.source] = error.reason
                errors.append(error)
    if not tables:
        raise (
            errors[0]
            if errors
            else NextplaceError(f"{folder.name} holds no table or export. Name the file to read.")
        )
    for table in tables:
        table.in_folder = True
    return tables


def usable(folder: Folder, passed_over: dict[str, str]) -> list[str]:
    """The members whose names do not rule them out."""
    members, known = [], set(folder.members)
    for member in sorted(each for each in folder.members if not re.search(_HIDDEN, each)):
        name = member.rpartition("/")[2]
        if work := re.match(_SHARD_WORK, member):
            passed_over[folder.name_of(work[0])] = "it is the work of an unfinished fit"
        elif (home := member.removesuffix(name)) + _FIRST_SHARD in known:
            passed_over[folder.name_of(home)] = "it is a saved model"
        elif why := layouts.why_unused(name):
            passed_over[folder.name_of(member)] = why
        elif re.fullmatch(_NO_DATA, name) or not re.fullmatch(_SUFFIXES, suffix_of(name)):
            passed_over[folder.name_of(member)] = "its name is not that of a table"
        else:
            members.append(member)
    return members
