"""Writing tables: atomically, readable only by their owner, and safe to open in a spreadsheet."""

import gzip
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextplace.errors import NextplaceError

Frames = pd.DataFrame | Iterable[pd.DataFrame]
"""A table, whole or in parts that have the same columns."""

SUFFIXES = (".csv", ".csv.gz", ".parquet")
_BATCH_ROWS = 1 << 18


def write_table(table: Frames, path: str | os.PathLike[str]) -> None:
    """Write .csv, .csv.gz or .parquet. In CSV, times with a zone become UTC in ISO 8601."""
    name = check_table_path(path).name.lower()
    with replacing(path) as file:
        if name.endswith(".parquet"):
            _write_parquet(table, file)
        elif name.endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
                packed.writelines(csv_chunks(table))
        else:
            file.writelines(csv_chunks(table))


def write_parts(tables: Iterable[pd.DataFrame], folder: Path) -> None:
    """Partitioned Parquet: a file for each table, in a new owner-only folder that appears once whole."""
    with new_folder(folder) as draft:
        for number, table in enumerate(tables):
            write_table(table, draft / f"part-{number:06}.parquet")


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """An owner-only folder that gets this name if the block succeeds, and vanishes if not."""
    if folder.exists() or not folder.parent.is_dir():
        raise NextplaceError(f"Cannot make the folder {folder}. Give a new name, in a folder that exists.")
    with tempfile.TemporaryDirectory(prefix=".nextplace-", dir=folder.parent) as scratch:
        draft = Path(scratch) / "draft"
        draft.mkdir(mode=0o700)
        yield draft
        draft.rename(folder)


def check_table_path(path: str | os.PathLike[str]) -> Path:
    """Refuse a path that `write_table` would refuse. Call it before long work."""
    path = Path(path)
    if not path.name.lower().endswith(SUFFIXES):
        raise NextplaceError(f"Cannot tell how to write {path}. End its name with {', '.join(SUFFIXES)}.")
    _check_folder(path)
    return path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """An owner-only file that takes the place of `path` if the block succeeds, and vanishes if not."""
    target = Path(path).resolve()
    _check_folder(target)
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f"{target.name}.", suffix=".part")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(target)
    finally:
        Path(draft).unlink(missing_ok=True)


def flush_folder(folder: Path) -> None:
    """Make the names in a folder survive a power cut. Windows cannot open a folder, and journals them."""
    if sys.platform == "win32":
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some file systems cannot
            os.fsync(descriptor)
            if sys.platform == "darwin":  # where fsync stops at the drive's cache
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


def csv_chunks(table: Frames) -> Iterator[bytes]:
    """The table as UTF-8 CSV, header first, with quotes only where they are needed."""
    for number, batch in enumerate(_batches(table)):
        if number == 0:
            yield _lines([pa.array([name]) for name in batch.column_names])
        if len(batch):
            yield _lines([column.combine_chunks() for column in batch.columns])


def formula_like(texts: Any) -> Any:
    """Which texts a spreadsheet would run, once any leading apostrophes are gone. Numbers are harmless.

    The writer adds one apostrophe to these and the reader takes one away, so every text survives the trip.
    """
    number = pc.match_substring_regex(texts, r"^'*[-+]\d+(\.\d+)?([eE][-+]?\d+)?$")
    return pc.and_not(pc.match_substring_regex(texts, r"^'*\s*[-+=@]"), number)


def _check_folder(path: Path) -> None:
    if not path.parent.is_dir():
        raise NextplaceError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if path.exists() and not path.is_file():
        raise NextplaceError(f"Cannot write {path}: it is not a file. Choose another name.")


def _batches(table: Frames) -> Iterator[Any]:
    for frame in [table] if isinstance(table, pd.DataFrame) else table:
        for start in range(0, max(len(frame), 1), _BATCH_ROWS):
            yield pa.Table.from_pandas(frame.iloc[start : start + _BATCH_ROWS], preserve_index=False)


def _write_parquet(table: Frames, file: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    batches = _batches(table)
    first = next(batches, pa.table({}))
    # A column that is empty in the first batch has no type yet, and only text columns can be so.
    schema = pa.schema(
        each.with_type(pa.string()) if each.type == pa.null() else each for each in first.schema
    )
    with pq.ParquetWriter(file, schema) as writer:
        for batch in chain([first], batches):
            writer.write_table(batch.cast(schema))


def _lines(columns: list[Any]) -> bytes:
    cells = [pc.fill_null(_cells(column), "") for column in columns]
    cells[-1] = pc.binary_join_element_wise(cells[-1], "\n", "")
    lines = pc.binary_join_element_wise(*cells, ",")
    size = np.frombuffer(lines.buffers()[1], np.int32)[len(lines)]
    return bytes(memoryview(lines.buffers()[2])[:size])


def _cells(column: Any) -> Any:
    kind = column.type
    if pa.types.is_timestamp(kind):
        clock = pc.cast(column, pa.timestamp("s"), safe=False).cast(pa.string())
        iso = pc.binary_replace_slice(clock, 10, 11, "T")
        return pc.binary_join_element_wise(iso, "Z", "") if kind.tz else iso
    if pa.types.is_primitive(kind):
        return column.cast(pa.string())
    coded = column.cast(pa.string()).dictionary_encode()
    texts = coded.dictionary
    texts = pc.if_else(formula_like(texts), pc.binary_join_element_wise("'", texts, ""), texts)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, r'[,;"\t\r\n]'), quoted, texts).take(coded.indices)
