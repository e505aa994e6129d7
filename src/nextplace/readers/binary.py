"""Workbooks and Parquet files."""

import io
import re
import zipfile
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from nextplace.errors import require
from nextplace.readers.account import Account
from nextplace.readers.cells import as_id
from nextplace.readers.files import File, drained
from nextplace.readers.header import HEAD_ROWS, find_header
from nextplace.readers.table import Table, check_width, from_arrow, from_columns
from nextplace.terminal import printable

_CELL_BYTES = 8


def read_parquet(file: File) -> Table:
    import pyarrow.parquet as pq

    account = Account(file.name, "Parquet")
    try:
        parquet = pq.ParquetFile(pa.BufferReader(file.data))
        about = parquet.metadata
        sizes = [about.row_group(group).total_byte_size for group in range(about.num_row_groups)]
        file.allowance.spend(max(sum(sizes), about.num_rows * about.num_columns))
        return from_arrow(parquet.read(), account)
    except (pa.ArrowException, OSError) as error:
        raise account.error(f"it is damaged or cut short ({printable(error)}). Get it again.") from None


def read_workbook(file: File, named: Collection[str]) -> list[Table]:
    """Every visible sheet that has a known header; or else the fullest, so that its error can be told."""
    calamine = require("python_calamine", "excel")
    try:
        if file.data.startswith(b"PK"):
            _check_size(file)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(file.data))
        sheets = {
            sheet.name: book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
            and sheet.typ == calamine.SheetTypeEnum.WorkSheet
        }
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise Account(file.name, "").error(f"cannot open it as a workbook ({printable(error)}).") from None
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
        account = Account(file.name + f", sheet {printable(name)}" * (len(headers) > 1), "workbook")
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
    """A sheet is loaded as a full rectangle, so one far-off cell costs as much as a sheet that is full."""
    archive = zipfile.ZipFile(io.BytesIO(file.data))
    for name in archive.namelist():
        content = drained(archive.open(name), file.allowance)
        letters = set(re.findall(rb'\br="([A-Z]{1,3})\d', content))
        if letters:
            width = max(sum((letter - 64) * 26**n for n, letter in enumerate(each[::-1])) for each in letters)
            height = max(map(int, re.findall(rb'\br="[A-Z]{1,3}(\d{1,9})"[^>]*[^/>]>', content)), default=0)
            file.allowance.spend(_CELL_BYTES * width * height)
