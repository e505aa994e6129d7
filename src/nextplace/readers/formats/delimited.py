"""CSV, TSV and their kin."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from nextplace.readers import layouts
from nextplace.readers.audit import BLANK, TOTAL, NotATableError, TableAudit
from nextplace.readers.formats.header import HEAD_ROWS, Expected, Header, find_header
from nextplace.readers.formats.table import RawTable, check_width
from nextplace.readers.limits import FOOTER_ROWS, ROW_BYTES
from nextplace.readers.values import matches
from nextplace.util.writing import formula_like

_SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars", " ": "spaces"}
_HEAD_BYTES = 100_000  # less than the csv module's limit on a field
_FREE_CELLS = 10_000_000  # a blank line costs a cell in every column
_OPEN_QUOTE = 'a quotation mark opens a field and is not closed. Close it, or write it as "" inside quotes.'


def read_delimited(data: bytes, source: str, expected: Expected) -> RawTable:
    return next(delimited_pieces(iter([data]), source, expected))


def delimited_pieces(texts: Iterator[bytes], source: str, expected: Expected) -> Iterator[RawTable]:
    """A table for each run of whole rows of one file. They share its header and its audit."""
    data = next(texts)
    head = data[:_HEAD_BYTES].splitlines(keepends=True)
    found = {separator: _header(head, separator, expected) for separator in _SEPARATORS}
    if any(len(found[separator][0].names) > 1 for separator in found if separator != " "):
        del found[" "]
    separator = max(found, key=lambda each: found[each][0].evidence)
    header, lines = found[separator]
    audit = TableAudit(source, f"text with {_SEPARATORS[separator]}")
    if not header.names:
        raise NotATableError(source, "it is empty")
    check_width(len(header.names), audit)
    start = sum(map(len, head[:lines]))
    may_quote = header.layout is layouts.TABLE or b"".join(head[lines : lines + 1]).startswith(b'"')
    spaced = separator == "," and b', "' in b"".join(head) and b", " in head[max(lines - 1, 0)]
    while data:
        below = header._replace(start=header.start + audit.rows)
        yield _table(data, start, below, separator, may_quote and b'"' in data, spaced, audit)
        data, start = next(texts, b""), 0


def _table(
    data: bytes, start: int, header: Header, separator: str, quoted: bool, spaced: bool, audit: TableAudit
) -> RawTable:
    if len(header.names) * max(data.count(b"\n"), data.count(b"\r")) > 2 * len(data) + _FREE_CELLS:
        raise audit.error("most of its lines are blank or cut short. Remove them.")
    body = memoryview(data)[start:]
    if quoted and spaced:  # Arrow cannot skip the spaces
        body = memoryview(re.sub(rb'("[^"]*")|(?<=,) +(?=")', rb"\1", data[start:]))

    cells, rows = parse_rows(body, header, separator, quoted, audit)
    if quoted and len(rows) and _ends_in_open_quote(data, separator):
        raise audit.error(_OPEN_QUOTE, rows[-1])
    if b"'" in data:
        cells = [unguarded(column) for column in cells]
    return RawTable(audit, header.names, cells, rows, header.layout, from_text=True)


def _header(head: list[bytes], separator: str, expected: Expected) -> tuple[Header, int]:
    """The header under this separator, and how many lines come before the data."""
    lines = (line.decode(errors="replace") for line in head)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], [0]
    for row in islice(reader, HEAD_ROWS):
        rows.append(row)
        ends.append(reader.line_num)
    header = find_header(rows, expected)
    return header, ends[header.start]


def parse_rows(
    body: Any, header: Header, separator: str, quoted: bool, audit: TableAudit
) -> tuple[list[Any], Any]:
    """The columns, and each row's number. Rows of the wrong width go to the audit."""
    width = len(header.names)
    keys = [str(position) for position in range(width)]
    swallowed = rf"[\r\n]([^\r\n{separator}]*[{separator}]){{{max(width - 1, 1)}}}"
    blank: list[int] = []
    ragged: list[int] = []
    widths: list[int] = []
    totals: list[bool] = []
    unclosed: list[int] = []

    def set_aside(row: Any) -> str:
        if row.text.strip(' \t\r\n"\x1a' + separator):
            ragged.append(row.number)
            widths.append(row.actual_columns)
            totals.append(bool(re.match(TOTAL, row.text[:100].replace(separator, " "))))
            if re.search(r"[\r\n].", row.text):
                unclosed.append(row.number)
        else:
            blank.append(row.number)
        return "skip"

    cells = [pa.array([], pa.string())] * width
    try:
        if len(body):
            cells = arrow_csv.read_csv(
                pa.BufferReader(body),
                # With threads, Arrow does not know the numbers of the rows that it sets aside.
                arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=ROW_BYTES),
                arrow_csv.ParseOptions(
                    delimiter=separator,
                    quote_char=quoted and '"',
                    newlines_in_values=quoted,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(keys, pa.string()), strings_can_be_null=True, null_values=[""]
                ),
            ).columns
    except pa.ArrowInvalid:
        raise audit.error(
            f"a row is longer than {ROW_BYTES:,} bytes, which is the limit. Is a quotation mark unclosed?"
        ) from None

    aside = np.array(blank + ragged, np.int64)
    numbers = np.arange(header.start + 1, header.start + 1 + len(cells[0]) + len(aside), dtype=np.int32)
    rows = np.delete(numbers, aside - 1)
    for column in cells if quoted else ():
        unclosed += (rows[matches(column.fill_null(""), swallowed)][:1] - header.start).tolist()
    if unclosed:
        raise audit.error(_OPEN_QUOTE, header.start + min(unclosed))
    audit.rows += len(aside)
    audit.drop(BLANK, numbers[aside[: len(blank)] - 1])
    if ragged:
        wrong = numbers[aside[len(blank) :] - 1]
        audit.drop("wrong number of fields", wrong)
        # What follows the last row, and is shorter, is a footer.
        short = np.array(widths) < width
        after = wrong > rows.max(initial=0)
        ordinary = short & (np.array(totals) | after & (after.sum() <= FOOTER_ROWS))
        for some, kind in ((ordinary, True), (~ordinary, False)):
            fields = widths[int(some.argmax())]
            audit.blame(
                wrong[some], f"it has {fields} field{'s' * (fields != 1)} where others have {width}.", kind
            )
    return cells, rows


def _ends_in_open_quote(data: bytes, separator: str) -> bool:
    """Whether the file was cut short inside quotes, which Arrow would close without a word."""
    last = data.rfind(b'"')
    opens = data[last - 1 : last] in (separator.encode(), b"\n") and data[last + 1 : last + 2] not in b"\r\n"
    return opens and data[last + 1 : last + 2] != separator.encode() and data.count(b'"') % 2 == 1


def unguarded(column: Any) -> Any:
    """Text without the apostrophe that kept a spreadsheet from running it."""
    marked = pc.starts_with(column, "'")
    if not pc.any(marked).as_py():
        return column
    return pc.if_else(pc.and_(marked, formula_like(column)), pc.utf8_slice_codeunits(column, 1), column)
