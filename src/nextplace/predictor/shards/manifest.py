"""The file that makes a folder a model. It says nothing of any one person."""

import shutil
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ValidationError

from nextplace.data.geography import points_km
from nextplace.predictor.store import StoreError
from nextplace.util.arrays import UNKNOWN, Floats, Ints
from nextplace.util.writing import replacing

MANIFEST = "shards.json"


class Manifest(BaseModel):
    format: Literal[1] = 1
    salt: str  # of the shards' keys; each fit on files has its own
    model: str
    shards: int
    reading: dict[str, Any]
    regions: list[tuple[float, float, int]]  # latitude, longitude, and the shard of those who live there

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / MANIFEST).read_bytes())
        except (OSError, ValidationError):
            raise StoreError(
                f"Cannot read {folder / MANIFEST}: it is missing, damaged or from a newer nextplace. "
                "Restore a copy, or upgrade."
            ) from None

    def write(self, folder: Path) -> None:
        with replacing(folder / MANIFEST) as file:
            file.write(self.model_dump_json().encode())

    def nearest(self, lat: Floats, lon: Floats) -> Ints:
        """The shard of the region that is closest to each position, or UNKNOWN."""
        shard, located = np.full(len(lat), UNKNOWN), ~np.isnan(lat)
        if self.regions and located.any():
            tree, shards = self._tree
            shard[located] = shards[tree.query(points_km(lat[located], lon[located]))[1]]
        return shard

    @cached_property
    def _tree(self) -> tuple[Any, Floats]:
        from scipy.spatial import KDTree

        lat, lon, shards = np.array(self.regions).T
        return KDTree(points_km(lat, lon)), shards


def is_sharded(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def shard_path(folder: Path, number: int) -> Path:
    return folder / f"shard-{number:04}.model"


def work_folder_of(folder: Path) -> Path:
    """Where a fit keeps its progress until the model is whole."""
    return folder.with_name(f"{folder.name}-shard-work")


def discard_work(root: Path) -> None:
    """Deleting takes a while. The work first loses its name, so that no fit resumes from a part of it."""
    with suppress(OSError):
        for folder in list(root.iterdir()):
            folder.rename(root / f"{folder.name}-discarded")
    shutil.rmtree(root, ignore_errors=True)
