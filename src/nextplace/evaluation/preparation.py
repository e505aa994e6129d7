"""From the caller's words to a split, and to each model's settings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from nextplace.errors import NextplaceError
from nextplace.evaluation.protocols import protocol_named
from nextplace.evaluation.split import Split
from nextplace.models import COUNTING, model_type
from nextplace.readers import read

PROTOCOL = "protocol"


def route(
    settings: Mapping[str, Any] | None, models: Sequence[str], protocol: str
) -> dict[str, dict[str, Any]]:
    """Hand each setting to the models that have it, and to PROTOCOL. One that nobody can take is an error.

    `owner.key` goes to that owner alone, and is the only way to reach a counting model that was not named.
    """
    named = {name: model_type(name).settings_type for name in models}
    named[PROTOCOL] = protocol_named(protocol).settings_type
    kinds = {name: model_type(name).settings_type for name in COUNTING} | named
    routed: dict[str, dict[str, Any]] = {name: {} for name in kinds}
    for key, value in sorted((settings or {}).items(), key=lambda item: "." in item[0]):
        owner, _, field = key.rpartition(".")
        if owner and owner not in kinds:
            raise NextplaceError(f"{key!r} is for {owner!r}, which is not among: {', '.join(kinds)}.")
        asked = [owner] if owner else list(named)
        takers = [name for name in asked if field in kinds[name].model_fields]
        if not takers:
            known = " ".join(f"{name} has: {', '.join(kinds[name].model_fields)}." for name in asked)
            raise NextplaceError(f"There is no setting {key!r}. {known}")
        for name in takers:
            routed[name][field] = value
    if "ranker" in routed and protocol_named(protocol).per_user:
        routed["ranker"].setdefault("pretrained", False)  # its shipped weights may have seen those cases
    for name, kind in kinds.items():
        kind.parse(routed[name], name)
    return routed


def make_split(
    checkins: Any,
    protocol: str,
    settings: Mapping[str, Any],
    *,
    seed: int = 0,
    time_known: bool = False,
    new_only: bool = False,
    validation: bool = False,
) -> Split:
    """The split that a protocol, with its own `settings`, makes of anything that `read` takes."""
    if not 0 <= seed < 2**32:
        raise NextplaceError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
    rule = protocol_named(protocol)
    if validation:  # candidates are drawn for the test cases alone
        settings = {**settings, **rule.unsampled}
    split = rule.split(read(checkins), rule.settings_type.parse(settings, protocol), seed)
    if validation:
        split = split.for_validation()
    if new_only:
        split = split.for_first_visits()
    return replace(split, time_known=True) if time_known else split
