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
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from nextplace.errors import NextplaceError
from nextplace.readers.limits import UnpackBudget
from nextplace.util.terminal import printable

_LAYERS = 3
_ONE_BYTE = ("windows-1252", "latin-1")
_SIGN_OF_UTF8 = rb"[\xc3-\xc5\xd0\xd1][\x80-\xbf]|[\xe2-\xe7][\x80-\xbf]{2}"  # as in CafÃ©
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

# Which files of a folder or archive to read: those of the first group that has any.
_WANTED = [
    r"checkins\d*\.json|\d{4}_[a-z]+\.json|timeline\.json|location-history\.json",
    r"records\.json",
    r".*\.(csv|tsv|txt|parquet|jsonl?|ndjson|geojson|xlsx?|dyna|geo|rel|inter|item|net)(\.(gz|bz2|xz|zst))?",
]
_UNWANTED = r"[._~].*|.*(readme|licen[cs]e).*|config\.json|.*_cities\.txt|.*_friendship_new\.txt"


@dataclass
class InputFile:
    name: str
    data: bytes
    budget: UnpackBudget

    @property
    def suffix(self) -> str:
        return Path(re.sub(r"\.(gz|bz2|xz|zst)$", "", self.name.lower())).suffix

    @property
    def is_binary(self) -> bool:
        """Whether it is Parquet or a workbook."""
        return self.data.startswith((b"PAR1", b"PK\3\4", b"\xd0\xcf\x11\xe0"))


def files_in(source: Any) -> Iterator[InputFile]:
    """The files at a path, in an open file, or for "-" on standard input, all unpacked."""
    if hasattr(source, "read"):
        content = source.read()
        yield from unpack("the stream", content.encode() if isinstance(content, str) else content)
        return
    if str(source) == "-":
        yield from unpack("standard input", sys.stdin.buffer.read())
        return
    path = Path(source).expanduser()
    if path.is_dir():
        names = [each.relative_to(path).as_posix() for each in path.rglob("*") if each.is_file()]
        for name in _wanted(names, printable(path)):
            yield from files_in(path / name)
        return
    try:
        yield from unpack(printable(path), path.read_bytes())
    except OSError as error:
        raise NextplaceError(f"Cannot open {printable(path)}: {error.strerror}. Check the path.") from None


def utf8(file: InputFile) -> tuple[bytes, str]:
    """A text file as UTF-8 with no byte-order mark, and the encoding that it came in."""
    if file.data.isascii():
        return file.data, "utf-8"
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(file.data, user_encodings=["utf-8", *_ONE_BYTE])
    if decoded.original_encoding in _ONE_BYTE and (sign := re.search(_SIGN_OF_UTF8, file.data)):
        line = file.data.count(b"\n", 0, sign.start()) + 1
        raise NextplaceError(
            f"{file.name}: line {line} looks like UTF-8, but other lines are not. Save it all as UTF-8."
        )
    return (decoded.unicode_markup or "").encode(), str(decoded.original_encoding)


@contextmanager
def refusing_damage(file: InputFile, *errors: type[Exception]) -> Iterator[None]:
    """Turn what libraries raise for a broken file into a message."""
    errors += _DAMAGE
    try:
        yield
    except NextplaceError:
        raise
    except errors as error:
        raise NextplaceError(
            f"Cannot open {file.name}: it is damaged or cut short ({printable(error)}). Get it again."
        ) from None


def read_all(stream: Any, budget: UnpackBudget) -> bytes:
    whole = io.BytesIO()
    while chunk := stream.read(1 << 20):
        budget.spend(len(chunk))
        whole.write(chunk)
    return whole.getvalue()


def unpack(name: str, data: bytes) -> Iterator[InputFile]:
    """The files in some bytes: the bytes themselves, unless they are compressed or an archive."""
    return _unpacked(InputFile(name, data, UnpackBudget(name, len(data))), _LAYERS)


def _unpacked(file: InputFile, layers: int) -> Iterator[InputFile]:
    with refusing_damage(file):
        inner = _members(file)
        if inner is None:
            yield file
            return
        if not layers:
            raise NextplaceError(f"{file.name} is packed more than {_LAYERS} times over. Unpack it first.")
        for name, stream in inner:
            yield from _unpacked(InputFile(name, read_all(stream, file.budget), file.budget), layers - 1)


def _members(file: InputFile) -> Iterable[tuple[str, Any]] | None:
    """The name and stream of each thing packed in a file, or None if it is not packed."""
    data = file.data
    for magic, opener in _PACKINGS.items():
        if data.startswith(magic):
            return [(file.name, opener(io.BytesIO(data)))]
    open_member: Callable[[str], Any]
    if data.startswith(b"PK\3\4"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        names, open_member = archive.namelist(), archive.open
        if "[Content_Types].xml" in names:  # a workbook
            return None
    elif data[257:263] in (b"ustar\0", b"ustar "):
        tar = tarfile.TarFile(fileobj=io.BytesIO(data))
        names, open_member = [member.name for member in tar if member.isfile()], tar.extractfile
    else:
        return None
    return ((f"{file.name}/{printable(name)}", open_member(name)) for name in _wanted(names, file.name))


def _wanted(names: list[str], container: str) -> list[str]:
    visible = [name for name in names if not re.search(r"(^|/)\.[^./]", name)]  # not .ipynb_checkpoints
    last = {name: name.rpartition("/")[2].lower() for name in sorted(visible)}
    for pattern in _WANTED:
        found = [
            n for n, end in last.items() if re.fullmatch(pattern, end) and not re.fullmatch(_UNWANTED, end)
        ]
        if found:
            return found
    raise NextplaceError(f"{container} holds no table or export. Name the file to read.")
