"""The SQLite file itself: its layout, its locks and its checksums.

It uses SQLite's rollback journal and not the write-ahead log, so that between writes the one file holds
everything. A write-ahead log would flush less, but `cp` would miss its rows, and SQLite would apply it to
another model that is moved into place.

Never open the file in any other way: closing any descriptor of it drops the process's locks on it.
"""

import secrets
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from nextplace.errors import NextplaceError, spelled
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.store import journal, snapshot

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"NXPL")
WAIT_SECONDS = 60
_CHUNK_BYTES = 1 << 24

_LAYOUT = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE head (lineage TEXT NOT NULL, generation TEXT NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE snapshot (number INTEGER PRIMARY KEY, chunk BLOB NOT NULL);
CREATE TABLE journal (position INTEGER PRIMARY KEY, entry BLOB NOT NULL, checksum INTEGER NOT NULL);
"""


class StoreError(NextplaceError):
    """The saved model cannot be read or written."""


class NotAModelError(StoreError):
    pass


class Version(NamedTuple):
    lineage: str  # changes when another model takes the file over
    generation: str  # changes with every snapshot
    position: int  # the total size of the journal's entries


class ModelFile:
    def __init__(self, path: Path, blank: bool = False) -> None:
        """Open a model, or with `blank` lay one out in an empty file."""
        self.path = path
        if not path.is_file():
            kind = "is not a file" if path.exists() else "does not exist"
            raise NotAModelError(f"The model {path} {kind}. {_how_to_make()}")
        self._inode = path.stat().st_ino
        with self._plain_errors():
            address = f"{path.resolve().as_uri()}?mode=rw"
            self._sql = sqlite3.connect(
                address, WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
        try:
            with self._plain_errors():
                # secure_delete overwrites whatever is deleted, which is what `forget` promises.
                self._sql.executescript("PRAGMA secure_delete = ON; PRAGMA synchronous = FULL;")
                if blank:
                    self._sql.executescript(_LAYOUT)
                self._check_format()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._sql.close()

    def has_moved(self) -> bool:
        """Whether the path now leads to another file, or to none."""
        try:
            return self.path.stat().st_ino != self._inode
        except FileNotFoundError:
            return True

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[None]:
        """All or nothing. Only one process at a time writes; an inner transaction joins the outer one."""
        with self._plain_errors():
            if self._sql.in_transaction:
                yield
                return
            self._sql.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self._sql:
                yield

    def version(self) -> Version:
        query = "SELECT lineage, generation, (SELECT coalesce(max(position), 0) FROM journal) FROM head"
        with self._plain_errors():
            found = self._sql.execute(query).fetchall()
        if len(found) != 1:
            raise self._damaged()
        return Version(*found[0])

    def read(self) -> tuple[Fitted, Version]:
        with self.transaction():
            self._check_format()
            version, entries = self.version(), self.entries(after=0)
            [(checksum,)] = self._sql.execute("SELECT checksum FROM head")
            chunks = self._sql.execute("SELECT CAST(chunk AS BLOB) FROM snapshot ORDER BY number")
            packed = b"".join(chunk or b"" for (chunk,) in chunks)
        if zlib.crc32(packed) != checksum:
            raise self._damaged()
        try:
            fitted = snapshot.unpack(packed)
        except NextplaceError as error:
            raise StoreError(f"This release cannot open {self.path}. {error}") from error
        if entries:
            fitted.append(journal.decode(entries))
        return fitted, version

    def entries(self, after: int) -> list[bytes]:
        query = "SELECT position, entry, checksum FROM journal WHERE position > ? ORDER BY position"
        entries = []
        for position, entry, checksum in self._sql.execute(query, (after,)).fetchall():
            # Each checksum starts from the position before it, so a missing entry shows too.
            if not isinstance(entry, bytes) or zlib.crc32(entry, after) != checksum:
                raise self._damaged()
            entries.append(entry)
            after = position
        return entries

    def append(self, entry: bytes, size: int, version: Version) -> Version:
        row = (version.position + size, entry, zlib.crc32(entry, version.position))
        self._sql.execute("INSERT INTO journal VALUES (?, ?, ?)", row)
        self._mark_format()
        return version._replace(position=row[0])

    def write(self, fitted: Fitted, lineage: str | None = None) -> Version:
        """Put a snapshot in place of everything that the file holds."""
        packed = memoryview(snapshot.pack(fitted))
        version = Version(lineage or secrets.token_hex(16), secrets.token_hex(16), 0)
        chunks = (packed[start : start + _CHUNK_BYTES] for start in range(0, len(packed), _CHUNK_BYTES))
        with self.transaction(write=True):
            for table in ("head", "snapshot", "journal"):
                self._sql.execute(f"DELETE FROM {table}")
            self._sql.execute("INSERT INTO head VALUES (?, ?, ?)", (*version[:2], zlib.crc32(packed)))
            self._sql.executemany("INSERT INTO snapshot VALUES (?, ?)", enumerate(chunks))
            self._mark_format()
        return version

    def _mark_format(self) -> None:
        """Part of every write's transaction: an older release would misread the write, so it must refuse."""
        if self._sql.execute("PRAGMA user_version").fetchall() != [(FORMAT,)]:
            self._sql.execute(f"PRAGMA user_version = {FORMAT}")

    def _check_format(self) -> None:
        [(application,)], [(found,)] = (
            self._sql.execute(f"PRAGMA {name}").fetchall() for name in ("application_id", "user_version")
        )
        if application != APPLICATION_ID:
            raise self._not_a_model()
        if found > FORMAT:
            raise StoreError(
                f"{self.path} was saved by a newer nextplace: it has format {found}, and this release reads "
                f"up to {FORMAT}. Upgrade nextplace."
            )

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            match getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF:
                case sqlite3.SQLITE_NOTADB:
                    raise self._not_a_model() from None
                case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_ERROR:
                    raise self._damaged() from error
                case sqlite3.SQLITE_BUSY:
                    cure = f"Another process has held it for {WAIT_SECONDS} s; try again when that is done."
                case _:
                    cure = "Check the permissions of the file and its folder, and the free disk space."
            raise StoreError(f"Cannot use {self.path}: {error}. {cure}") from error

    def _damaged(self) -> StoreError:
        return StoreError(f"The model {self.path} is damaged. Restore a copy, or delete it and fit again.")

    def _not_a_model(self) -> StoreError:
        return NotAModelError(f"{self.path} is not a nextplace model, or is damaged. {_how_to_make()}")


def _how_to_make() -> str:
    return f"Make one with: {spelled('nextplace.fit(visits).save(path)', 'nextplace fit FILE -o MODEL')}"


def is_model(path: Path) -> bool:
    try:
        ModelFile(path).close()
    except NotAModelError:
        return False
    return True
