"""From the caller's words to a split, and to each model's settings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nextplace.errors import NextplaceError, spelled
from nextplace.evaluation.protocols import protocol_named
from nextplace.evaluation.protocols.anytime import AnytimeRules, next_places
from nextplace.evaluation.protocols.chronological import COLUMN, cut, is_column
from nextplace.evaluation.split import Split
from nextplace.models import COUNTING, model_type
from nextplace.predictor.given_dates import given_time
from nextplace.readers import read

PROTOCOL = "protocol"
MOST_BESIDE = 20_000
"""How many `anytime` cases a default evaluation asks, so that they cost a large log little."""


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
    test_from: Any = None,
) -> Split:
    """The split that a protocol, with its own `settings`, makes of anything that `read` takes."""
    if not 0 <= seed < 2**32:
        raise NextplaceError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
    rule = protocol_named(protocol)
    if test_from is not None and rule.split:
        raise NextplaceError(
            f"{protocol} makes its own split. Leave out {spelled('test_from', '--test-from')}, "
            "or use chronological or anytime."
        )
    if test_from is not None and not is_column(test_from):
        test_from = given_time(test_from)
    if validation:  # candidates are drawn for the test cases alone
        settings = {**settings, **rule.unsampled}
    rules, checkins = rule.settings_type.parse(settings, protocol), read(checkins)
    split = rule.split(checkins, rules, seed) if rule.split else cut(checkins, test_from)
    if COLUMN in checkins.labels and not rule.labelled and not is_column(test_from):
        cure = " To test on its test rows, give " + spelled('test_from="split".', "--test-from split.")
        note = f"The log's {COLUMN} column was not used.{'' if rule.split else cure}"
        split = split.noting(note)
    if validation:
        split = split.for_validation()
    if rule.ask:
        split = rule.ask(split, rules)
    return _posed(split, time_known, new_only)


def splits_by_default(
    checkins: Any, settings: Mapping[str, Any], *, time_known: Any, new_only: Any, **cutting: Any
) -> list[Split]:
    """`chronological`, then `anytime` on the same cut with these settings, if the log has cases for it."""
    plain = make_split(checkins, "chronological", {}, **cutting)
    rules = AnytimeRules.parse(settings, "anytime")
    try:
        beside = _posed(next_places(plain, rules), time_known, new_only)
    except NextplaceError as error:
        return [_posed(plain, time_known, new_only).noting(f"anytime was left out. {error}")]
    if (size := len(beside.cases)) > MOST_BESIDE:
        option = spelled('protocol="anytime"', "--protocol anytime")
        beside = beside.only(np.random.default_rng(0).permutation(size) < MOST_BESIDE)
        beside = beside.noting(f"These are {MOST_BESIDE:,} of {size:,} cases, at random. {option} asks all.")
    return [_posed(plain, time_known, new_only), beside]


def _posed(split: Split, time_known: bool, new_only: bool) -> Split:
    """A protocol's split, with the caller's options for its questions."""
    if new_only:
        split = split.for_first_visits()
    return split.asking(split.cases, time_known=True) if time_known else split
