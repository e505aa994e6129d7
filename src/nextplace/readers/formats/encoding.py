"""Bytes -> text."""

import codecs
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from nextplace.errors import NextplaceError, spelled
from nextplace.readers.audit import NotATableError
from nextplace.readers.formats.files import InputFile

# Other Latin code pages are left out, since a few names cannot tell them from Windows-1252.
_ENCODINGS = (
    "utf-8 utf-8-sig utf-16 utf-32 cp1252 cp1251 koi8-r cp1253 cp1255 cp1256 cp874 "
    "gb18030 big5hkscs cp932 euc_jis_2004 cp949"
)
_WESTERN = b" restaurant"  # tips the balance where the evidence is one or two accents
_FIELD = re.compile(rb'[^\r\n\t,;"]*')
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
    try:
        return file.data.decode(encoding).removeprefix("\ufeff").encode(), encoding
    except UnicodeError as error:
        line = file.data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        fault = f"line {line} is not in {encoding}. Name the file's encoding with {option}"
        if encoding.startswith("utf-8") and (sign := re.search(_UTF8_LETTER, file.data)):
            good = file.data.count(b"\n", 0, sign.start()) + 1
            fault = f"line {good} looks like UTF-8, but line {line} is not. Save it all as UTF-8"
        raise NextplaceError(f"{file.name}: {fault}.") from None


def _detected(data: bytes) -> str:
    import chardet

    sample = b" ".join(dict.fromkeys(islice(_telling_fields(data), _SAMPLE_FIELDS)))
    found = chardet.detect(
        data[:4] if data.startswith(_MARKS) else sample and sample + _WESTERN,
        include_encodings=_ENCODINGS.split(),
        empty_input_encoding="cp1252",
        compat_names=False,
    )
    return found["encoding"] or "utf-8"


def _telling_fields(data: bytes) -> Iterator[bytes]:
    """The fields with two non-ASCII bytes close together, since chardet reads only the start of its input."""
    end = 0
    for start in range(0, len(data), _BLOCK_BYTES):
        high = start + np.flatnonzero(np.frombuffer(data[start : start + _BLOCK_BYTES + 2], np.uint8) > 127)
        for at in high[:-1][np.diff(high) <= 2].tolist():
            if at >= end:
                before = _FIELD.findall(data[max(at - 100, 0) : at][::-1])[0][::-1]
                end = next(_FIELD.finditer(data, at)).end()
                yield before + data[at:end]


def _is_binary(data: bytes) -> bool:
    head = data[:1024].rstrip(b"\0")
    controls = len(re.findall(rb"[\0-\x08\x0e-\x19]", head))
    odd = b"\0" in head.partition(b"\n")[0] or 20 * controls > len(head) or head.startswith(b"%PDF")
    return odd and not data.startswith(_MARKS)
