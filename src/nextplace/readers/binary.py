"""Workbooks and Parquet files."""

import io
import re
import zipfile
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextplace.errors import require
from nextplace.readers.account import Account
from nextplace.readers.cells import as_id
from nextplace.readers.files import File, drained, refusing_damage
from nextplace.readers.header import HEAD_ROWS, find_header
from nextplace.readers.table import Table, check_width, from_arrow, from_columns
from nextplace.util.terminal import printable

WORKBOOK = "workbook"
_CELL_BYTES = 8
_TEXT_TYPES = (pa.string(), pa.large_string())


def read_parquet(file: File) -> Table:
    import pyarrow.parquet as pq

    with refusing_damage(file, pa.ArrowException):
        about = pq.read_metadata(pa.BufferReader(file.data))
        sizes = [about.row_group(group).total_byte_size for group in range(about.num_row_groups)]
        file.allowance.spend(max(sum(sizes), about.num_rows * about.num_columns))
        # A text that is stored once may stand for millions of copies, so count them before making any.
        texts = [field.name for field in about.schema.to_arrow_schema() if field.type in _TEXT_TYPES]
        table = pq.ParquetFile(pa.BufferReader(file.data), read_dictionary=texts).read()
        table.validate(full=True)
        for chunk in (chunk for name in texts for chunk in table[name].chunks):
            file.allowance.spend(pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0)
        return from_arrow(table, Account(file.name, "Parquet"))


def read_workbook(file: File, named: Collection[str]) -> list[Table]:
    """Every visible sheet that has a known header; or else the fullest, so that its error can be told."""
    calamine = require("python_calamine", "excel")
    with refusing_damage(file, calamine.CalamineError):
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
        name: find_header([list(map(as_id, row)) for row in rows[:HEAD_ROWS]], named)
        for name, rows in sheets.items()
        if rows
    }
    if not headers:
        raise Account(file.name, "").error("it is empty.")
    chosen = [name for name, header in headers.items() if header.evidence[0]]
    tables = []
    for name in chosen or [max(headers, key=lambda name: len(sheets[name]))]:
        header, rows = headers[name], sheets[name]
        account = Account(file.name + f", sheet {printable(name)}" * (len(headers) > 1), WORKBOOK)
        check_width(len(header.names), account)
        columns = [
            (title, [_cell(row[i]) for row in rows[header.start :]]) for i, title in enumerate(header.names)
        ]
        tables.append(from_columns(columns, account, np.arange(header.start, len(rows)) + 1, header.layout))
        tables[-1].from_text = True
    return tables


def _cell(value: Any) -> Any:
    """Workbooks keep times as fractions of a day, which can fall just short of the second that was meant."""
    if isinstance(value, datetime) and value.microsecond >= 990_000:
        return value + timedelta(milliseconds=10)
    return value


def _check_size(file: File) -> None:
    """A sheet is loaded as a full rectangle, with a copy of a shared text for each cell that shows it."""
    archive = zipfile.ZipFile(io.BytesIO(file.data))
    parts = {name: drained(archive.open(name), file.allowance) for name in archive.namelist()}
    shared = np.array([len(text) for text in parts.get("xl/sharedStrings.xml", b"").split(b"</si>")])
    for content in parts.values():
        filled = re.findall(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>', content)
        if filled:
            last = max({letters for letters, _ in filled}, key=lambda letters: (len(letters), letters))
            width = sum((letter - 64) * 26**power for power, letter in enumerate(last[::-1]))
            file.allowance.spend(_CELL_BYTES * width * max(int(row) for _, row in filled))
            shown = np.array(re.findall(rb't="s"[^<>]{0,99}><v>(\d{1,9})<', content), "S9").astype(np.int64)
            file.allowance.spend(int(shared.take(shown, mode="clip").sum()))
