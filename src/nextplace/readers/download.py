"""Fetching public data sets from their publishers into the user's cache."""

import io
import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pooch  # type: ignore[import-untyped]

from nextplace.errors import NextplaceError
from nextplace.readers.formats.files import Folder, InputFile, unpack
from nextplace.readers.limits import DOWNLOAD_BYTES
from nextplace.util.progress import progress
from nextplace.util.terminal import printable
from nextplace.util.writing import replacing

_TIMEOUT_SECONDS = 60
_CHUNK_BYTES = 1 << 16


@dataclass(frozen=True)
class PublicData:
    files: dict[str, str]  # name -> where it is, alone or in a zip archive; the check-ins come first
    citation: str


def _snap(name: str) -> PublicData:
    files = [f"loc-{name}_{part}.txt.gz" for part in ("totalCheckins", "edges")]
    return PublicData(
        {file: f"https://snap.stanford.edu/data/{file}" for file in files},
        "E. Cho, S. A. Myers and J. Leskovec. Friendship and Mobility: User Movement in Location-Based "
        "Social Networks. KDD 2011.",
    )


def _foursquare(city: str) -> PublicData:
    return PublicData(
        {
            f"dataset_TSMC2014_{city}.txt": "https://www-public.imtbs-tsp.eu/~zhang_da/pub/dataset_tsmc2014.zip"
        },
        "D. Yang, D. Zhang, V. W. Zheng and Z. Yu. Modeling User Activity Preference by Leveraging User "
        "Spatial Temporal Characteristics in LBSNs. IEEE Transactions on Systems, Man, and Cybernetics: "
        "Systems 45(1), 2015.",
    )


DATA_SETS = {
    "gowalla": _snap("gowalla"),
    "brightkite": _snap("brightkite"),
    "foursquare-nyc": _foursquare("NYC"),
    "foursquare-tky": _foursquare("TKY"),
}


def published(name: str) -> PublicData:
    if name.lower() not in DATA_SETS:
        raise NextplaceError(f"There is no data set {name!r}. Choose one of {', '.join(DATA_SETS)}.")
    return DATA_SETS[name.lower()]


def download(name: str) -> Path:
    """The path of a data set's check-ins. Files that are already in the cache are not fetched again."""
    files = published(name).files
    folder = Path(os.environ.get("NEXTPLACE_CACHE") or pooch.os_cache("nextplace")) / name.lower()
    folder.mkdir(parents=True, exist_ok=True)
    for file, url in files.items():
        if not (folder / file).exists():
            try:
                content = _verified(_fetched(url), url, file)
            except (OSError, NextplaceError) as error:
                cause = printable(error).rstrip(".")
                raise NextplaceError(
                    f"Cannot fetch {url}: {cause}. Try again, or put {file} in {folder}."
                ) from None
            with replacing(folder / file) as saved:
                saved.write(content)
    return folder / next(iter(files))


class _Download(io.BytesIO):
    """Both the file and the progress bar that pooch is given, since it has no limit on size of its own."""

    total = 0  # what the server has promised

    def __init__(self, description: str, bars: ExitStack) -> None:
        self._description, self._bars, self._shown = description, bars, 0

    def begin(self, response: Any, **_: Any) -> None:
        # Some servers call a .gz file an encoding of its text, and it would then be unpacked on the way.
        response.raw.headers.pop("Content-Encoding", None)
        if response.ok and not response.is_redirect:
            self.total = response.raw.length_remaining or 0
            self._advance = self._bars.enter_context(progress(self._description, self.total or None))
            self.update(0)

    def update(self, _: int) -> None:
        if max(self.tell(), self.total) > DOWNLOAD_BYTES:
            raise NextplaceError(f"it is larger than {DOWNLOAD_BYTES:,} bytes, which is the limit")
        self._advance(self.tell() - self._shown)
        self._shown = self.tell()

    def reset(self) -> None:
        pass

    close = reset


def _fetched(url: str) -> bytes:
    with ExitStack() as bars:
        file = _Download(f"Fetching {url.rpartition('/')[2]}", bars)
        options = {"headers": {"Accept-Encoding": "identity"}, "hooks": {"response": file.begin}}
        try:
            pooch.HTTPDownloader(file, _CHUNK_BYTES, timeout=_TIMEOUT_SECONDS, **options)(url, file, None)
        except OSError:
            if file.total:
                raise NextplaceError(f"the connection closed before all {file.total:,} bytes came") from None
            raise
    return file.getvalue()


def _verified(content: bytes, url: str, name: str) -> bytes:
    """The file to keep. Publishers give no checksum, but unpacking tests the archive's own."""
    if content.startswith((b"\x1f\x8b", b"PK\3\4")):
        inside = unpack(url, content)
        if isinstance(inside, InputFile) and url.endswith(f"/{name}"):
            return content
        if isinstance(inside, Folder):
            for member in inside.members:
                if f"/{member}".endswith(f"/{name}") and isinstance(file := inside.load(member), InputFile):
                    return file.data
    raise NextplaceError(f"the server sent something other than {name}")
