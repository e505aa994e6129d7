"""The GeoLife benchmark of MHSA and LLM-Mob."""

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError
from nextplace.evaluation.protocols.chronological import COLUMN, cut
from nextplace.evaluation.split import Split
from nextplace.models.contract import Settings

SCORED, SHARED_ID = "scored", "1"
MARKS = {"1": True, "true": True, "0": False, "false": False}


def split(checkins: Checkins, settings: Settings, seed: int) -> Split:
    """The file's own parts. The cases are the test rows that it marks as scored."""
    if missing := [name for name in (COLUMN, SCORED) if name not in checkins.labels]:
        raise NextplaceError(
            f"geolife needs the benchmark's own file, and this log has no {missing[0]} column. "
            "For another log, use chronological."
        )
    marks = np.char.lower(np.asarray(checkins.labels[SCORED], str))
    if len(strange := np.setdiff1d(marks, list(MARKS))):
        raise NextplaceError(f"The {SCORED} column holds {str(strange[0])!r}. Its values must be 1 or 0.")
    parts = cut(checkins, COLUMN)
    scored = np.isin(marks[parts.cases], [mark for mark, means in MARKS.items() if means])
    note = f"Place {SHARED_ID} stands for every place unseen in training. The papers count hits on it."
    return parts.only(
        scored,
        removed={"would be a case, but is not marked as scored": int((~scored).sum())},
        notes=(*parts.notes, note),
        shared_id=SHARED_ID,
    )
