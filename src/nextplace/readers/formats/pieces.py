"""A Parquet or delimited file as tables of bounded size, which share one audit."""

import re
from collections.abc import Iterator
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nextplace.errors import NextplaceError
from nextplace.readers.audit import TableAudit
from nextplace.readers.formats.delimited import delimited_pieces
from nextplace.readers.formats.encoding import as_utf8, guess_note
from nextplace.readers.formats.files import InputFile, decompressed, refusing_damage, suffix_of
from nextplace.readers.formats.header import Expected
from nextplace.readers.formats.table import RawTable, from_arrow
from nextplace.readers.limits import ROW_BYTES, UnpackBudget
from nextplace.util.terminal import printable

PIECE_ROWS = 500_000
BYTES_A_ROW = 64
"""Text is cut by its size, at about this much for each row asked for."""
_SAMPLE_BYTES = 1 << 22


def pieces_of(path: Path, expected: Expected, rows: int) -> Iterator[RawTable]:
    """About `rows` at a time. The last piece is never a small one, since some things are judged in each."""
    name = printable(path)
    if not path.is_file():
        raise NextplaceError(f"Cannot read {name} in pieces: there is no such file. Check the path.")
    with path.open("rb") as stream, refusing_damage(name, pa.ArrowException):
        if _is_parquet(stream):
            yield from _parquet_pieces(stream, name, rows)
            return
        notes, budget = list[str](), UnpackBudget(name, path.stat().st_size)
        texts = _texts(_chunks(decompressed(stream), rows * BYTES_A_ROW), name, expected, budget, notes)
        for table in delimited_pieces(texts, name, expected):
            table.audit.notes += notes
            yield table


def rows_in(path: Path) -> int:
    """Parquet says how many rows it has. Those of text are estimated from its start."""
    import pyarrow.parquet as pq

    with path.open("rb") as stream, refusing_damage(printable(path), pa.ArrowException):
        if _is_parquet(stream):
            return int(pq.read_metadata(stream).num_rows)
        with decompressed(stream) as text:
            lines = len(text.read(_SAMPLE_BYTES).splitlines())
            return lines * path.stat().st_size // max(stream.tell(), 1)


def _is_parquet(stream: Any) -> bool:
    magic: bytes = stream.read(4)
    stream.seek(0)
    return magic == b"PAR1"


def _parquet_pieces(stream: Any, name: str, rows: int) -> Iterator[RawTable]:
    import pyarrow.parquet as pq

    # With a buffer and no reading ahead, even a row group is read a page at a time.
    file, audit = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False), TableAudit(name, "Parquet")
    if not (total := file.metadata.num_rows):
        yield from_arrow(file.read(), audit)
        return
    for batch in file.iter_batches(ceil(total / ceil(total / rows)), use_threads=False):
        batch.validate(full=True)
        table, before = pa.table(batch).replace_schema_metadata(file.schema_arrow.metadata), audit.rows
        piece = from_arrow(table, audit)
        piece.row_numbers += before
        yield piece


def _chunks(stream: Any, size: int) -> Iterator[bytes]:
    """Runs of whole rows. There is always one."""
    held = stream.read(size)
    while len(more := stream.read(size)) == size:
        end = _end_of_last_row(held)
        yield held[:end]
        held = held[end:] + more
    yield held + more


def _end_of_last_row(data: bytes) -> int:
    """After the last line break outside quotes or, where a stray one hides that, after the last of all."""
    tail = np.frombuffer(data[-ROW_BYTES:], np.uint8)
    breaks = np.flatnonzero(tail == ord("\n" if b"\n" in data else "\r"))
    quotes = data.count(b'"', 0, len(data) - len(tail)) + np.cumsum(tail == ord('"'))[breaks]
    ends = breaks if (quotes % 2).all() else breaks[quotes % 2 == 0]
    return len(data) - len(tail) + int(ends[-1]) + 1 if len(ends) else len(data)


def _texts(
    chunks: Iterator[bytes], name: str, expected: Expected, budget: UnpackBudget, notes: list[str]
) -> Iterator[bytes]:
    """In UTF-8. The first chunk that is not ASCII settles the encoding."""
    encoding, lines = expected.encoding, 0
    for chunk in chunks:
        marked_up = suffix_of(name) not in (".csv", ".tsv") and re.match(rb"\W{0,3}\s*[\[{<]", chunk)
        if not lines and (marked_up or b"\0" in chunk[:1024]):
            raise NextplaceError(
                f"Cannot read {name} in pieces. Save it as Parquet or as CSV in UTF-8, or move it away."
            )
        budget.spend(len(chunk))
        where = f"{name}, counting from line {lines + 1:,}" if lines else name
        text, found = as_utf8(InputFile(where, chunk, budget), encoding)
        if encoding is None and not chunk.isascii():
            encoding = found
            notes += [] if found.startswith("utf") else [guess_note(text, found)]
        lines += chunk.count(b"\n")
        yield text
