"""The SQLite file itself: its layout, its locks and its checksum.

It uses SQLite's rollback journal and not the write-ahead log, so that between writes the one file holds
everything. A write-ahead log would flush less, but `cp` would miss its rows.

Never open the file in any other way: closing any descriptor of it drops the process's locks on it.
"""

import os
import sqlite3
import zlib
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import reduce
from pathlib import Path, PurePath
from typing import Any, NamedTuple, Self
from urllib.parse import quote

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError, spelled
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.removals import new_id
from nextplace.predictor.store import journal, snapshot
from nextplace.util.arrays import Arrays

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"NXPL")
WAIT_SECONDS = 60
_CHUNK_BYTES = 1 << 24

_TABLES = {
    "head": "generation TEXT NOT NULL, position INTEGER NOT NULL, checksum INTEGER NOT NULL, removal TEXT",
    "snapshot": "number INTEGER PRIMARY KEY, chunk BLOB NOT NULL",
    "journal": "position INTEGER PRIMARY KEY, entry BLOB NOT NULL",
}
_WRITING = (
    "secure_delete = ON",  # overwrite whatever is deleted
    "synchronous = EXTRA",  # a commit is the deletion of the rollback journal, and only EXTRA flushes that
    "fullfsync = ON",  # on macOS, fsync stops at the drive's cache
)


class StoreError(NextplaceError):
    """The saved model cannot be read or written."""


class NotAModelError(StoreError):
    pass


class DamagedError(StoreError):
    pass


class Version(NamedTuple):
    generation: str  # changes with every snapshot
    position: int  # the total size of the journal's entries
    checksum: int  # one CRC-32 of the snapshot and then of each entry
    removal: str  # the id of the latest, or ""


class ModelFile:
    """One transaction, which a `with` block commits if it succeeds. Only one process at a time writes.

    Each has its own connection, since a cached page could outlive a copy of another model over the file.
    """

    def __init__(
        self, path: Path, write: bool = False, blank: bool = False, as_it_lies: bool = False
    ) -> None:
        """`blank` lays a model out in an empty file. `as_it_lies` ignores locks and the rollback journal."""
        self.path, self.writes, self._blank, self._as_it_lies = path, write or blank, blank, as_it_lies
        self._rewritten = False
        self._sql: sqlite3.Connection

    def __enter__(self) -> Self:
        if not self.path.is_file():
            kind = "is not a file" if self.path.exists() else "does not exist"
            raise NotAModelError(f"The model {self.path} {kind}. {_how_to_make()}")
        if not self._as_it_lies:
            _discard_needless_journal(self.path)
        self._sql = _connect(self.path, "immutable=1" if self._as_it_lies else "mode=rw")
        try:
            self._begin()
            return self
        except BaseException:
            self._sql.close()
            raise

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None and self.writes:
                self._run("COMMIT")
                if self._rewritten and not self._blank:
                    self._flush_truncation()
        finally:
            self._sql.close()

    def close(self) -> None:
        """A second guard for the `with` block, since Ctrl-C can land on the first line of `__exit__`."""
        if "_sql" in vars(self):
            self._sql.close()

    def version(self) -> Version:
        if self.format == 1:
            found = self._run(
                "SELECT generation, (SELECT coalesce(max(position), 0) FROM journal), "
                "coalesce((SELECT checksum FROM journal ORDER BY position DESC), checksum), '' FROM head"
            )
        else:
            found = self._run("SELECT generation, position, checksum, removal FROM head")
        if len(found) != 1 or list(map(type, found[0])) != [str, int, int, str]:
            raise self._damaged()
        return Version(*found[0])

    def read(self) -> Fitted:
        """The model. A reader's transaction ends here, so that writers need not wait for the unpacking."""
        arrays, lineage, entries = self._contents()
        if not self.writes:
            self._sql.close()
        try:
            fitted = snapshot.unpack(arrays, lineage)
        except NextplaceError as error:
            raise StoreError(f"Cannot open {self.path}. {error}") from error
        return fitted.with_batch(journal.decode(entries)) if entries else fitted

    def outline(self) -> snapshot.Outline:
        """It builds neither the model nor the index."""
        arrays, lineage, entries = self._contents()
        found = snapshot.outline(arrays, lineage)
        return found._replace(holds_more=found.holds_more or bool(entries))

    def _contents(self) -> tuple[Arrays, str | None, list[bytes]]:
        packed, entries = self.verified()
        lineage = self._run("SELECT lineage FROM head")[0][0] if self.format == 1 else None
        return snapshot.arrays_in(packed), lineage, entries

    def verified(self) -> tuple[bytes, list[bytes]]:
        """The snapshot and the journal's entries, once every check has passed."""
        version = self.version()
        if self._run("PRAGMA integrity_check(1)") != [("ok",)]:
            raise self._damaged()
        chunks = self._run("SELECT CAST(chunk AS BLOB) FROM snapshot ORDER BY number")
        packed = b"".join(chunk or b"" for (chunk,) in chunks)
        start = version._replace(position=0, checksum=zlib.crc32(packed))
        entries = self._entries_of_format_1(start) if self.format == 1 else self._entries(start, version)
        if entries is None:
            raise self._damaged()
        return packed, entries

    def appended_since(self, earlier: Version) -> Checkins | None:
        """The batches since a version, as one, if they are all that has changed."""
        version = self.version()
        if self.format == 1 or version.generation != earlier.generation:
            return None
        entries = self._entries(earlier, version)
        return journal.decode(entries) if entries else None

    def append(self, batches: Sequence[Checkins]) -> Version:
        generation, position, checksum, removal = self.version()
        for batch in batches:
            entry = journal.encode(batch)
            position, checksum = position + journal.size_of(batch), zlib.crc32(entry, checksum)
            self._run("INSERT INTO journal VALUES (?, ?)", position, entry)
        self._run("UPDATE head SET position = ?, checksum = ?", position, checksum)
        return Version(generation, position, checksum, removal)

    def write(self, fitted: Fitted) -> Version:
        """Put a snapshot, in the present format, in place of everything that the file holds."""
        chunks = [
            part[start : start + _CHUNK_BYTES]
            for part in snapshot.pack(fitted)
            for start in range(0, len(part), _CHUNK_BYTES)
        ]
        checksum = reduce(lambda so_far, chunk: zlib.crc32(chunk, so_far), chunks, 0)
        version = Version(new_id(), 0, checksum, fitted.removals[-1].id if fitted.removals else "")
        for table in _TABLES:
            self._run(f"DROP TABLE IF EXISTS {table}")
        for table, columns in _TABLES.items():
            self._run(f"CREATE TABLE {table} ({columns})")
        self._run("INSERT INTO head VALUES (?, ?, ?, ?)", *version)
        for number, chunk in enumerate(chunks):
            self._run("INSERT INTO snapshot VALUES (?, ?)", number, chunk)
        self._run(f"PRAGMA application_id = {APPLICATION_ID}")
        self._run(f"PRAGMA user_version = {FORMAT}")
        self.format, self._rewritten = FORMAT, True
        return version

    def _begin(self) -> None:
        for setting in (*_WRITING * self.writes, *["auto_vacuum = FULL"] * self._blank):
            self._run(f"PRAGMA {setting}")
        self._run("BEGIN IMMEDIATE" if self.writes else "BEGIN")
        if self._blank:
            return
        if self._pragma("application_id") != APPLICATION_ID:
            raise self._not_a_model()
        self.format = self._pragma("user_version")
        if self.format > FORMAT:
            raise StoreError(
                f"{self.path} was saved by a newer nextplace: it has format {self.format}, and this release "
                f"reads up to {FORMAT}. Upgrade nextplace."
            )
        if self.format < 1:
            raise self._damaged()

    def trim(self) -> None:
        """Cut off the pages that a writer, killed just after its commit, left past the end."""
        size = self._pragma("page_count") * self._pragma("page_size")
        if self.path.stat().st_size > size:
            os.truncate(self.path, size)

    def _flush_truncation(self) -> None:
        """SQLite shortens a file only after its last flush. An empty write makes that last too."""
        self._run("PRAGMA busy_timeout = 0")  # if another writer has begun, its flush serves
        with suppress(StoreError):
            self._run(f"PRAGMA application_id = {APPLICATION_ID}")

    def _entries(self, start: Version, end: Version) -> list[bytes] | None:
        """The entries that lead from one version to the other, if they do."""
        query = "SELECT position, CAST(entry AS BLOB) FROM journal WHERE position > ? ORDER BY position"
        rows, position, checksum = self._run(query, start.position), start.position, start.checksum
        for position, entry in rows:  # noqa: B007
            checksum = zlib.crc32(entry or b"", checksum)
        return [entry for _, entry in rows] if (position, checksum) == (end.position, end.checksum) else None

    def _entries_of_format_1(self, start: Version) -> list[bytes] | None:
        """The head has the snapshot's checksum, and each entry's starts from the position before it."""
        rows, before = self._run("SELECT position, entry, checksum FROM journal ORDER BY position"), 0
        for position, entry, checksum in rows:
            if not isinstance(entry, bytes) or zlib.crc32(entry, before) != checksum:
                return None
            before = position
        sound = self._run("SELECT checksum FROM head") == [(start.checksum,)]
        return [entry for _, entry, _ in rows] if sound else None

    def _pragma(self, name: str) -> int:
        return int(self._run(f"PRAGMA {name}")[0][0])

    def _run(self, statement: str, *values: Any) -> list[Any]:
        try:
            return self._sql.execute(statement, values).fetchall()
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            match getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF:
                case sqlite3.SQLITE_NOTADB:
                    raise self._not_a_model() from None
                case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_ERROR:  # the second for a garbled schema
                    raise self._damaged() from error
                case sqlite3.SQLITE_BUSY:
                    cure = f"Another process has held it for {WAIT_SECONDS} s; try again when that is done."
                case _:
                    cure = "Check the permissions of the file and its folder, and the free disk space."
            raise StoreError(f"Cannot use {self.path}: {error}. {cure}") from error

    def _damaged(self) -> StoreError:
        return DamagedError(
            f"The model {self.path} is damaged. Restore a copy, or move it away and fit again."
        )

    def _not_a_model(self) -> StoreError:
        return NotAModelError(f"{self.path} is not a nextplace model, or is damaged. {_how_to_make()}")


def is_model(path: Path) -> bool:
    try:
        with closing(ModelFile(path)) as file, file:
            return True
    except NotAModelError:
        return False


def rollback_journal(path: Path) -> Path:
    return Path(f"{os.path.realpath(path)}-journal")


def address_of(path: PurePath) -> str:
    """An absolute path as SQLite's URI. It must name no host, so a UNC path's server goes in the path."""
    text = path.as_posix()
    return "file://" + quote(os.fsencode(text if text.startswith("/") else f"/{text}"))


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    try:
        return sqlite3.connect(
            f"{address_of(path.absolute())}?{mode}", WAIT_SECONDS, isolation_level=None, uri=True
        )
    except sqlite3.Error as error:
        raise StoreError(f"Cannot open {path}: {error}. Check the path and its permissions.") from error


def _discard_needless_journal(path: Path) -> None:
    """SQLite undoes a killed write in whichever file now has the name, and would wreck a restored backup.

    A file that is sound as it lies has nothing to undo, whether or not the rollback journal is its own.
    """
    leftover = rollback_journal(path)
    with suppress(FileNotFoundError, DamagedError):
        found = leftover.stat()
        if _was_killed_in_mid_write(path):
            with ModelFile(path, as_it_lies=True) as file:
                file.verified()
            if os.path.samestat(found, now := leftover.stat()) and found.st_mtime_ns == now.st_mtime_ns:
                leftover.unlink()


def _was_killed_in_mid_write(path: Path) -> bool:
    """A read-only connection tells a dead writer's rollback journal from a live one's, and leaves it be."""
    with closing(_connect(path, "mode=ro")) as sql:
        try:
            sql.execute("PRAGMA user_version")
        except sqlite3.Error as error:
            return error.sqlite_errorcode == sqlite3.SQLITE_READONLY_ROLLBACK
    return False


def _how_to_make() -> str:
    return f"Make one with: {spelled('nextplace.fit(visits).save(path)', 'nextplace fit FILE -o MODEL')}"
