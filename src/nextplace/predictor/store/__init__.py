"""A fitted model on disk, in one SQLite file, and the replica that keeps one in memory in step with it."""

from nextplace.predictor.store.creating import check_target
from nextplace.predictor.store.file import StoreError, is_model
from nextplace.predictor.store.replica import Replica
from nextplace.predictor.store.sidecars import (
    any_removal_since,
    checkpoint_of,
    latest_removal_beside,
    remove_checkpoint,
)
from nextplace.predictor.store.working_copy import UnknownUserError, WorkingCopy

__all__ = [
    "Replica",
    "StoreError",
    "UnknownUserError",
    "WorkingCopy",
    "any_removal_since",
    "check_target",
    "checkpoint_of",
    "is_model",
    "latest_removal_beside",
    "remove_checkpoint",
]
