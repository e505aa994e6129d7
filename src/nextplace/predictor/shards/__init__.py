"""A model as one or more shards, each with its own users, and the way from an id or a row to its shard."""

from pathlib import Path

from nextplace.predictor.shards.folder import ShardFolder
from nextplace.predictor.shards.manifest import is_sharded
from nextplace.predictor.shards.single import Shards
from nextplace.predictor.store import Replica

__all__ = ["ShardFolder", "Shards", "is_sharded", "open_shards"]


def open_shards(path: Path, live: bool = False, keep: bool = True) -> Shards:
    """A saved model, be it a file or a folder.

    A `live` one follows its files, and writes each change as it is made. Without `keep`, only one shard is in
    memory at a time.
    """
    path = path.expanduser()
    if is_sharded(path):
        return ShardFolder(path.resolve(), live, keep)
    if live:
        return Shards(Replica.open(path), path)
    return Shards(Replica.open(path.resolve() if path.exists() else path))
