"""Reasons in plain words, chosen by how much the score falls when their evidence is taken away."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nextplace.log import NO_TIME, Queries
from nextplace.models.ranker.columns import GROUPS, Q
from nextplace.models.ranker.evidence import CANDIDATES, Evidence
from nextplace.models.ranker.evidence.crowd import LAST_PLACE_VISITS
from nextplace.models.ranker.evidence.similarity import PAUSE
from nextplace.models.ranker.wording import WORDING, Facts, plain_fact
from nextplace.util.arrays import UNKNOWN, Floats, Ints

MOST_REASONS = 2
LEAST_EFFECT = 0.1
"""In log odds. A weaker reason is given only if there is no other."""


def effects(score: Callable[[Evidence], Floats], evidence: Evidence, slots: Ints) -> Floats:
    """[slots, groups]: what each group of evidence adds to these candidates of one query, in log odds.

    A group is taken away by giving it the values of the query's median candidate. The altered candidates are
    scored as extras, so their rivals stay as they were.
    """
    rows = evidence.candidate[0]
    median = np.median(rows[evidence.place[0] != UNKNOWN], axis=0)
    altered = np.repeat(rows[slots, None], len(WORDING) + 1, axis=1)
    for at, group in enumerate(WORDING, start=1):
        altered[:, at, GROUPS[group]] = median[list(GROUPS[group])]
    candidate = np.concatenate([rows[:CANDIDATES], altered.reshape(-1, rows.shape[1])])
    place = np.append(evidence.place[0, :CANDIDATES], np.zeros(len(candidate) - CANDIDATES, np.int32))
    both = evidence._replace(place=place[None], candidate=candidate[None], query=evidence.query.copy())
    scores = score(both)[0, CANDIDATES:].reshape(len(slots), -1)
    lost: Floats = scores[:, :1] - scores[:, 1:]
    return lost


def reasons(
    score: Callable[[Evidence], Floats],
    query: Queries,
    evidence: Evidence,
    places: Ints,
    names: Sequence[str],
    categories: Sequence[str],
) -> list[str]:
    """A reason for each of these places, which are among the candidates of this one query."""
    slots = (evidence.place[0] == places[:, None]).argmax(axis=1)
    shared, visited = (
        _shared_facts(query, evidence, names),
        query.history.place[query.start[0] : query.stop[0]],
    )
    given = []
    for slot, category, effect in zip(slots, categories, effects(score, evidence, slots), strict=True):
        facts = Facts(evidence.candidate[0, slot], category, visited == evidence.place[0, slot], **shared)
        said = sorted(zip(effect, (word(facts) for word in WORDING.values()), strict=True), reverse=True)
        helped = [(size, text) for size, text in said if text and size > 0]
        strong = [
            text for at, (size, text) in enumerate(helped[:MOST_REASONS]) if at == 0 or size >= LEAST_EFFECT
        ]
        given.append("; ".join(strong) or plain_fact(facts))
    return given


def _shared_facts(query: Queries, evidence: Evidence, names: Sequence[str]) -> dict[str, Any]:
    """The fields of `Facts` that are the same for every candidate."""
    history, steps = query.history, slice(query.start[0], query.stop[0])
    visited, time, offset = history.place[steps], history.time[steps], 60 * int(query.offset[0])
    now, at = int(query.now[0]), None if query.at[0] == NO_TIME else int(query.at[0])
    has_left = bool(evidence.query[0, Q.HAS_LEFT])
    seen_until = time + history.duration[steps].clip(0)  # a long stay is no break
    if not has_left:
        seen_until[-1:] = time[-1:]
    return {
        "after_last": np.append(False, visited == visited[-1:])[:-1],
        "after_pause": np.append(False, time[1:] - seen_until[:-1] >= PAUSE)[: len(time)],
        "clocks": time + 60 * history.offset[steps].astype(np.int64),
        "last": names[visited[-1]] if len(visited) else "",
        "crowd_sampled": bool(evidence.query[0, Q.LAST_POPULARITY] > LAST_PLACE_VISITS),
        "target": None if at is None else at + offset,
        "now": now + offset,
        "silence": (now if at is None else at) - int(seen_until[-1]) if len(time) else 0,
        "has_left": has_left,
    }
