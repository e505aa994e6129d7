"""Keeping the ranker's pretrained weights away from cases that they may have learned."""

from collections.abc import Mapping
from typing import NamedTuple

from nextplace.errors import spelled
from nextplace.evaluation.protocols import protocol_named
from nextplace.evaluation.split import Split
from nextplace.models.contract import Settings


class Precaution(NamedTuple):
    changes: Mapping[str, bool] = {}  # to the model's settings
    seen: tuple[str, ...] = ()  # the pretraining sets that match the test part, if the weights are kept
    notes: tuple[str, ...] = ()


def precaution(name: str, settings: Settings, split: Split, protocol: str) -> Precaution:
    """Do without weights that may have seen the test part. Where the caller needs them, mark the result."""
    if not getattr(settings, "pretrained", False):  # spares the other models the ranker's import
        return Precaution()
    from nextplace.models.ranker.fitting import RankerSettings
    from nextplace.models.ranker.provenance import overlapping_sets

    if not isinstance(settings, RankerSettings):
        return Precaution()
    rule = protocol_named(protocol)
    sets = overlapping_sets(settings, split.checkins.select(split.test))
    why = f"The test part matches pretraining data ({', '.join(sets)}) in period and region"
    if not settings.epochs or "pretrained" in settings.model_fields_set:
        note = f"{why}. {name} kept its pretrained weights, so its figures may be too high."
        return Precaution(seen=tuple(sets), notes=(note,)) if sets else Precaution()
    if not sets:
        if not rule.per_user:
            return Precaution()
        why = "This protocol's cases reach back into the early part of a log, which pretraining may have seen"
    insist = spelled('settings={"pretrained": True}', "--set pretrained=true")
    note = f"{why}, so {name} started from random weights. To keep the pretrained ones, give {insist}."
    return Precaution({"pretrained": False}, notes=(note,))
