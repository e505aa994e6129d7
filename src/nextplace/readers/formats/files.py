"""Paths, archives and streams -> the bytes of each file in them."""

import bz2
import gzip
import io
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from nextplace.errors import NextplaceError
from nextplace.readers.limits import UnpackBudget
from nextplace.util.terminal import printable

_LAYERS = 3
_PACKINGS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
)

_HEAD_BYTES = 1 << 16


@dataclass
class InputFile:
    name: str  # as messages give it
    data: bytes
    budget: UnpackBudget
    path: str = ""  # in full, with slashes, for layouts whose folders name the user

    @property
    def suffix(self) -> str:
        return suffix_of(self.name)

    @property
    def is_binary(self) -> bool:
        """Whether it is Parquet or a workbook."""
        return self.data.startswith((b"PAR1", b"PK\3\4", b"\xd0\xcf\x11\xe0"))


@dataclass
class Folder:
    """A folder or an archive. Its members are read only when they are asked for."""

    name: str
    members: list[str]
    stream: Callable[[str], Any]
    load: Callable[[str], "InputFile | Folder"]

    def name_of(self, member: str) -> str:
        return f"{self.name}/{printable(member)}"

    def head(self, member: str) -> bytes:
        """How a member begins, once unpacked."""
        with refusing_damage(self.name_of(member)), self.stream(member) as stream:
            head: bytes = decompressed(stream).read(_HEAD_BYTES)
            return head


def decompressed(stream: Any) -> Any:
    """A stream that can seek, or if it is compressed one of what it holds."""
    opener = _opener(stream.read(max(map(len, _PACKINGS))))
    stream.seek(0)
    return opener(stream) if opener else stream


def opened(source: Any) -> InputFile | Folder:
    """What is at a path, in an open file, or for "-" on standard input, unpacked."""
    if hasattr(source, "read"):
        content = source.read()
        return unpack("the stream", content.encode(errors="replace") if isinstance(content, str) else content)
    if str(source) == "-":
        return unpack("standard input", sys.stdin.buffer.read())
    path = Path(source).expanduser()
    try:
        if path.is_dir():
            members = [each.relative_to(path).as_posix() for each in path.rglob("*") if each.is_file()]
            return Folder(
                printable(path),
                members,
                lambda each: (path / each).open("rb"),
                lambda each: opened(path / each),
            )
        return unpack(printable(path), path.read_bytes(), path.absolute().as_posix())
    except OSError as error:
        raise NextplaceError(f"Cannot open {printable(path)}: {error.strerror}. Check the path.") from None


def suffix_of(name: str) -> str:
    return Path(re.sub(r"\.(gz|bz2|xz|zst)$", "", name.lower())).suffix


@contextmanager
def refusing_damage(name: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn what libraries raise for a broken file into a message."""
    errors += _DAMAGE
    try:
        yield
    except NextplaceError:
        raise
    except errors as error:
        raise NextplaceError(
            f"Cannot open {name}: it is damaged or cut short ({printable(error)}). Get it again."
        ) from None


def read_all(stream: Any, budget: UnpackBudget) -> bytes:
    whole = io.BytesIO()
    while chunk := stream.read(1 << 20):
        budget.spend(len(chunk))
        whole.write(chunk)
    return whole.getvalue()


def unpack(name: str, data: bytes, path: str = "") -> InputFile | Folder:
    """The bytes themselves, unless they are compressed or an archive."""
    return _unpacked(InputFile(name, data, UnpackBudget(name, len(data)), path), _LAYERS)


def _unpacked(file: InputFile, layers: int) -> InputFile | Folder:
    with refusing_damage(file.name):
        opener, archive = _opener(file.data), _archive(file.data)
        if not opener and not archive:
            return file
        if not layers:
            raise NextplaceError(f"{file.name} is packed more than {_LAYERS} times over. Unpack it first.")
        if opener:
            return _unpacked(
                replace(file, data=read_all(opener(io.BytesIO(file.data)), file.budget)), layers - 1
            )
    assert archive

    def load(member: str) -> InputFile | Folder:
        with refusing_damage(folder.name_of(member)):
            data = read_all(folder.stream(member), file.budget)
        return _unpacked(InputFile(folder.name_of(member), data, file.budget, f"/{member}"), layers - 1)

    folder = Folder(file.name, *archive, load)
    return folder


def _opener(data: bytes) -> Callable[[Any], Any] | None:
    return next((opener for magic, opener in _PACKINGS.items() if data.startswith(magic)), None)


def _archive(data: bytes) -> tuple[list[str], Callable[[str], Any]] | None:
    """The names of an archive's files and the way to open one, or None if it is no archive."""
    if data.startswith(b"PK\3\4"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        names = [name for name in archive.namelist() if not name.endswith("/")]
        return None if "[Content_Types].xml" in names else (names, archive.open)  # a workbook is none
    if data[257:263] in (b"ustar\0", b"ustar "):
        tar = tarfile.TarFile(fileobj=io.BytesIO(data))
        members = {member.name: member for member in tar if member.isfile()}
        return list(members), lambda name: tar.extractfile(members[name])
    return None
