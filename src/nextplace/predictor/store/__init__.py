"""A fitted model on disk: one SQLite file that holds a snapshot and a journal of what came after it."""

from nextplace.predictor.store.file import StoreError, is_model
from nextplace.predictor.store.live import LiveModel
from nextplace.predictor.store.saving import Link, check_target, replace
from nextplace.predictor.store.sidecars import checkpoint_of, remove_checkpoint

__all__ = [
    "Link",
    "LiveModel",
    "StoreError",
    "check_target",
    "checkpoint_of",
    "is_model",
    "remove_checkpoint",
    "replace",
]
