"""Bytes -> text."""

import codecs
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from nextplace.errors import NextplaceError, spelled
from nextplace.readers.audit import NotATableError, shown
from nextplace.readers.formats.files import InputFile

# Other Latin code pages are left out, since chardet then takes some Western files for them.
_ENCODINGS = (
    "utf-8 utf-8-sig utf-16 utf-32 cp1252 cp1251 koi8-r cp1253 cp1255 cp1256 cp874 "
    "gb18030 big5hkscs cp932 euc_jis_2004 cp949"
)
_WESTERN = b" restaurant"  # tips the balance where the evidence is one or two accents
_FIELD = re.compile(rb'[^\r\n\t,;"]*')
_TELLING = rb"[\x80-\xff][^ ]?[\x80-\xff]"  # lone accents could be anything, and are mostly Western
_GARBLED = rb"[\xc3-\xc5\xd0\xd1][\x80-\xbf]|[\xe2-\xe7][\x80-\xbf]{2}"  # as in CafÃ©
_UTF8_LETTER = rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}"
_SAMPLE_FIELDS = 2000
_BLOCK_BYTES = 1 << 20
_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def as_utf8(file: InputFile, encoding: str | None) -> tuple[bytes, str]:
    """A text file as UTF-8 with no byte-order mark, and the encoding that it came in."""
    option = spelled("encoding=", "--encoding")
    if encoding is None:
        if _is_binary(file.data):
            cure = f"Save it as CSV, JSON, Parquet or Excel; if it is UTF-16 text, say so with {option}."
            raise NotATableError(file.name, "it is not a table, or not a supported format", cure)
        if file.data.isascii():
            return file.data, "utf-8"
        encoding = _detected(file.data)
        if encoding == "cp1252" and re.search(_GARBLED, file.data):
            encoding = "utf-8"  # a mixture, which is refused below
    try:
        return file.data.decode(encoding).removeprefix("\ufeff").encode(), encoding
    except UnicodeError as error:
        line = file.data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        fault = f"line {line} is not in {encoding}. Name the file's encoding with {option}"
        if encoding.startswith("utf-8") and (sign := re.search(_UTF8_LETTER, file.data)):
            good = file.data.count(b"\n", 0, sign.start()) + 1
            fault = f"line {good} looks like UTF-8, but line {line} is not. Save it all as UTF-8"
        raise NextplaceError(f"{file.name}: {fault}.") from None


def guess_note(text: bytes, encoding: str) -> str:
    """Tell of a detected encoding, with cells by which a wrong one would show."""
    examples = ", ".join(shown(field.decode(errors="ignore")) for field in _sample(text)[:3])
    option = spelled("encoding=", "--encoding")
    return f"Its text was read as {encoding}, as in {examples}. If that looks wrong, pass {option}."


def _detected(data: bytes) -> str:
    import chardet

    sample = b" ".join(_sample(data))
    sample = sample + _WESTERN if re.search(_TELLING, sample) else b""
    found = chardet.detect(
        data[:4] if data.startswith(_MARKS) else sample,
        include_encodings=_ENCODINGS.split(),
        empty_input_encoding="cp1252",
        compat_names=False,
    )
    return found["encoding"] or "utf-8"


def _sample(data: bytes) -> list[bytes]:
    """The first fields that are not ASCII, since chardet reads only the start of its input."""
    return list(dict.fromkeys(islice(_fields(data), _SAMPLE_FIELDS)))


def _fields(data: bytes) -> Iterator[bytes]:
    end = 0
    for start in range(0, len(data), _BLOCK_BYTES):
        high = start + np.flatnonzero(np.frombuffer(data[start : start + _BLOCK_BYTES], np.uint8) > 127)
        for at in high.tolist():
            if at >= end:
                before = _FIELD.findall(data[max(at - 100, 0) : at][::-1])[0][::-1]
                end = next(_FIELD.finditer(data, at)).end()
                yield before + data[at:end]


def _is_binary(data: bytes) -> bool:
    head = data[:1024].rstrip(b"\0")
    controls = len(re.findall(rb"[\0-\x08\x0e-\x19]", head))
    odd = b"\0" in head.partition(b"\n")[0] or 20 * controls > len(head) or head.startswith(b"%PDF")
    return odd and not data.startswith(_MARKS)
