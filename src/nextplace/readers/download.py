"""Fetching public data sets from their publishers into the user's cache."""

import os
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from platformdirs import user_cache_path

from nextplace.errors import NextplaceError
from nextplace.readers.files import unpack
from nextplace.readers.limits import DOWNLOAD_BYTES
from nextplace.util.progress import progress
from nextplace.util.terminal import printable
from nextplace.util.writing import replacing

_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Published:
    files: dict[str, str]  # name -> where it is, alone or in a zip archive; the check-ins come first
    citation: str


def _snap(name: str) -> Published:
    files = [f"loc-{name}_{part}.txt.gz" for part in ("totalCheckins", "edges")]
    return Published(
        {file: f"https://snap.stanford.edu/data/{file}" for file in files},
        "E. Cho, S. A. Myers and J. Leskovec. Friendship and Mobility: User Movement in Location-Based "
        "Social Networks. KDD 2011.",
    )


def _foursquare(city: str) -> Published:
    return Published(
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


def published(name: str) -> Published:
    if name.lower() not in DATA_SETS:
        raise NextplaceError(f"There is no data set {name!r}. Choose one of {', '.join(DATA_SETS)}.")
    return DATA_SETS[name.lower()]


def download(name: str) -> Path:
    """The path of a data set's check-ins. Files that are already in the cache are not fetched again."""
    files = published(name).files
    folder = Path(os.environ.get("NEXTPLACE_CACHE") or user_cache_path("nextplace")) / name.lower()
    folder.mkdir(parents=True, exist_ok=True)
    for file, url in files.items():
        if not (folder / file).exists():
            try:
                content = _verified(_fetched(url), url, file)
            except (OSError, HTTPException, NextplaceError) as error:
                cause = printable(error).rstrip(".")
                raise NextplaceError(
                    f"Cannot fetch {url}: {cause}. Try again, or put {file} in {folder}."
                ) from None
            with replacing(folder / file) as saved:
                saved.write(content)
    return folder / next(iter(files))


def _fetched(url: str) -> bytes:
    content = bytearray()
    with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
        promised = response.length
        with progress(f"Fetching {url.rpartition('/')[2]}", promised) as advance:
            while chunk := response.read(1 << 16):
                content += chunk
                advance(len(chunk))
                if max(len(content), promised or 0) > DOWNLOAD_BYTES:
                    raise NextplaceError(f"it is larger than {DOWNLOAD_BYTES:,} bytes, which is the limit")
    if len(content) < (promised or 0):
        raise NextplaceError(f"the connection closed after {len(content):,} of {promised:,} bytes")
    return bytes(content)


def _verified(content: bytes, url: str, name: str) -> bytes:
    """The file to keep. Publishers give no checksum, but unpacking tests the archive's own."""
    if content.startswith((b"\x1f\x8b", b"PK\3\4")):
        for file in unpack(url, content):
            if file.name.endswith(f"/{name}"):
                return content if url.endswith(".gz") else file.data
    raise NextplaceError(f"the server sent something other than {name}")
