"""Limits on input. Past any of them a file is refused before it can cost much time or memory."""

from nextplace.errors import NextplaceError

FAULTY_SHARE = 0.2  # of rows, with a cell that is missing or unreadable
UNREADABLE_SHARE = 0.01  # many such cells mean that the file was misunderstood
FOOTER_ROWS = 3
FIELD_BYTES = 10_000
ROW_BYTES = 1 << 20
COLUMNS = 500
JSON_DEPTH = 64
EXPANSION = 100
FREE_EXPANSION_BYTES = 64 << 20
DOWNLOAD_BYTES = 1 << 30


class UnpackBudget:
    """How many bytes a file may unpack to, over all its members and layers."""

    def __init__(self, source: str, packed_bytes: int) -> None:
        self._source = source
        self._left = max(FREE_EXPANSION_BYTES, EXPANSION * packed_bytes)

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise NextplaceError(
                f"{self._source} unpacks to more than {EXPANSION} times its size, which is the limit. "
                "If you trust it, unpack it or save it as plain CSV, and read that."
            )
