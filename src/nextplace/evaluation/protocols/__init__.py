"""The protocols by name: each makes training rows and cases of a log."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError
from nextplace.evaluation.protocols import anytime, geolife, getnext, papers
from nextplace.evaluation.split import Split
from nextplace.models.contract import Settings


class Protocol(NamedTuple):
    split: Callable[[Checkins, Any, int], Split] | None = None  # of the log, the settings and a seed
    """None for a protocol that cuts the log once, at a point which the caller may choose."""
    settings_type: type[Settings] = Settings
    ask: Callable[[Split, Any], Split] | None = None  # puts other questions to the rows that were cut off
    per_user: bool = False  # its cases reach back into the early part of a log
    labelled: bool = False  # it follows the log's own split column
    unsampled: Mapping[str, Any] = {}  # the settings under which it ranks all places


PROTOCOLS = {
    "chronological": Protocol(),
    "anytime": Protocol(settings_type=anytime.AnytimeRules, ask=anytime.next_places),
    "getnext": Protocol(getnext.split, labelled=True),
    "geolife": Protocol(geolife.split, labelled=True),
    "mactp": Protocol(papers.mactp, papers.MactpRules, per_user=True),
    "eagru": Protocol(papers.eagru, papers.EagruRules, per_user=True, unsampled={"unvisited": 0}),
}


def protocol_named(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise NextplaceError(f"There is no protocol {name!r}. Choose from: {', '.join(PROTOCOLS)}.")
    return PROTOCOLS[name]
