"""Excel workbooks."""

import io
import re
import zipfile
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from nextplace.errors import require
from nextplace.readers.audit import NotATableError, TableAudit
from nextplace.readers.formats.files import InputFile, read_all, refusing_damage
from nextplace.readers.formats.header import HEAD_ROWS, Expected, find_header
from nextplace.readers.formats.table import RawTable, check_width, from_columns
from nextplace.readers.values import as_id
from nextplace.util.terminal import printable

WORKBOOK = "workbook"
_CELL_BYTES = 8


def read_workbook(file: InputFile, expected: Expected) -> list[RawTable]:
    """Every visible sheet that has a known header; or else the fullest, so that its error can be told."""
    calamine = require("python_calamine", "excel")
    with refusing_damage(file.name, calamine.CalamineError):
        if file.data.startswith(b"PK"):
            _check_size(file)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(file.data))
        sheets = {
            sheet.name: book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
            and sheet.typ == calamine.SheetTypeEnum.WorkSheet
        }
    headers = {
        name: find_header([list(map(as_id, row)) for row in rows[:HEAD_ROWS]], expected)
        for name, rows in sheets.items()
        if rows
    }
    if not headers:
        raise NotATableError(file.name, "it is empty")
    chosen = [name for name, header in headers.items() if header.evidence[0]]
    tables = []
    for name in chosen or [max(headers, key=lambda name: len(sheets[name]))]:
        header, rows = headers[name], sheets[name]
        audit = TableAudit(file.name + f", sheet {printable(name)}" * (len(headers) > 1), WORKBOOK)
        check_width(len(header.names), audit)
        columns = [
            (title, [_cell(row[i]) for row in rows[header.start :]]) for i, title in enumerate(header.names)
        ]
        tables.append(from_columns(columns, audit, np.arange(header.start, len(rows)) + 1, header.layout))
        tables[-1].from_text = True
    return tables


def _cell(value: Any) -> Any:
    """Workbooks keep times as fractions of a day, which can fall just short of the second that was meant."""
    if isinstance(value, datetime) and value.microsecond >= 990_000:
        return value + timedelta(milliseconds=10)
    return value


def _check_size(file: InputFile) -> None:
    """A sheet is loaded as a full rectangle, with a copy of a shared text for each cell that shows it."""
    archive = zipfile.ZipFile(io.BytesIO(file.data))
    parts = {name: read_all(archive.open(name), file.budget) for name in archive.namelist()}
    shared = np.array([len(text) for text in parts.get("xl/sharedStrings.xml", b"").split(b"</si>")])
    for content in parts.values():
        filled = re.findall(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>', content)
        if filled:
            last = max({letters for letters, _ in filled}, key=lambda letters: (len(letters), letters))
            width = sum((letter - 64) * 26**power for power, letter in enumerate(last[::-1]))
            file.budget.spend(_CELL_BYTES * width * max(int(row) for _, row in filled))
            shown = np.array(re.findall(rb't="s"[^<>]{0,99}><v>(\d{1,9})<', content), "S9").astype(np.int64)
            file.budget.spend(int(shared.take(shown, mode="clip").sum()))
