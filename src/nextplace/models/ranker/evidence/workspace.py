"""Scratch space for one query at a time."""

from typing import Annotated, NamedTuple

import numpy as np

from nextplace.models.forecasts import WEEK_HOURS
from nextplace.models.ranker.columns import GROUPS, TALLIES
from nextplace.util.arrays import Bools, Floats, Ints
from nextplace.util.scratch import scratch
from nextplace.util.sum_table import SumTable, sum_table
from nextplace.util.top_k import TopK, top_k

CANDIDATES = 100
DETAILED_STEPS = 1000
"""Older check-ins are only counted."""
ANCHORS, RECORD_VISITS = 48, 24
NEIGHBOURS, SCAN_LIMIT = 96, 2048
PEOPLE_FOLLOWED, VISITS_FOLLOWED = 20, 24

PERSON_COLUMNS = FRIEND, COMPANION, SIMILAR = range(3)
VISIT_ROWS = FIRST, SECOND_LATEST, LATEST = range(3)
APPEAL_ROWS = REACH, ON_BLOCK, IN_DISTRICT, AROUND_USUAL, ANYWHERE = range(5)

StepInts = Annotated[Ints, np.int32, DETAILED_STEPS]
StepFloats = Annotated[Floats, np.float64, DETAILED_STEPS]
CandidateFloats = Annotated[Floats, np.float64, CANDIDATES]
VisitInts = Annotated[Ints, np.int64, CANDIDATES * RECORD_VISITS]
VisitFloats = Annotated[Floats, np.float64, CANDIDATES * RECORD_VISITS]


class Pool(NamedTuple):
    """Possible candidates by slot, the user's own places first."""

    table: SumTable  # with the tallies
    visit: Ints  # [VISIT_ROWS, slots]: positions in the history, for own places
    point: Floats  # [3, slots]
    popularity: Ints
    allowed: Bools
    appeal: Floats  # [APPEAL_ROWS, slots]


class Steps:
    """By detailed step of the user's history, oldest first. Times and spans are in seconds."""

    slot: StepInts  # of its place
    origin: StepInts  # the slot of the step before, or NO_SLOT
    absence: StepFloats  # since the same place's last visit, or -1
    away: StepFloats  # from that place's latest visit to the focus
    gap: StepFloats  # since the check-in before, or a week
    age: StepFloats  # at the last check-in
    focus_age: StepFloats  # at the focus, less outages
    clock: StepFloats  # local
    origin_clock: StepFloats
    stayed: StepFloats  # at the origin, if the last stay is known to be over
    from_category: StepFloats  # 1 if the origin's is that of the last place
    origin_km2: StepFloats  # from the last place
    recent: StepFloats  # its weight by age
    hour_of_week: StepInts
    off_hour: StepFloats  # from the focus's time of day
    weekday: StepFloats
    like_gap: StepFloats
    expected: StepFloats
    weight: Annotated[Floats, np.float32, (TALLIES, DETAILED_STEPS)]  # what it adds to each own tally


class Week:
    """The user's habits by hour. Days and the week start at 4 in the morning."""

    hours: Annotated[Floats, np.float64, 24]  # their check-ins, weighed by age, like the next
    days: Annotated[Floats, np.float64, 7]
    waiting: Annotated[Floats, np.float64, WEEK_HOURS]  # the chance that no check-in has come by then
    expected: Annotated[Floats, np.float64, WEEK_HOURS]  # how much a visit then says of the next one


class Neighbours:
    """The places around a position."""

    scanned: Annotated[Ints, np.int64, SCAN_LIMIT]  # all in the cells that were searched
    km2: Annotated[Floats, np.float64, SCAN_LIMIT]  # their squared distances
    place: Annotated[Ints, np.int64, NEIGHBOURS]  # the nearest of those, like the rest
    closeness: Annotated[Floats, np.float64, NEIGHBOURS]
    closeness_if_new: Annotated[Floats, np.float64, NEIGHBOURS]


class Trails:
    """The latest check-ins of the people followed, end to end."""

    stop: Annotated[Ints, np.int64, PEOPLE_FOLLOWED]  # where each person's end
    stamp: Annotated[Ints, np.int64, PEOPLE_FOLLOWED * VISITS_FOLLOWED]
    slot: Annotated[Ints, np.int64, PEOPLE_FOLLOWED * VISITS_FOLLOWED]


class Chosen:
    """Up to CANDIDATES places that are being described."""

    slot: Annotated[Ints, np.int64, CANDIDATES]
    point: Annotated[Floats, np.float64, (3, CANDIDATES)]
    closest_km2: CandidateFloats  # to an anchor; the next four are sums over anchors
    on_block: CandidateFloats
    in_district: CandidateFloats
    at_hour: CandidateFloats
    when_expected: CandidateFloats
    rival_km: CandidateFloats  # from the last place to each of the query's first CANDIDATES


class Records:
    """Others' latest visits to the chosen places, end to end."""

    stop: Annotated[Ints, np.int64, CANDIDATES]  # where each place's end
    stamp: VisitInts
    user: VisitInts
    before: VisitInts  # the stamp of the visitor's check-in before it, or END
    origin: VisitInts  # the place of that
    origin_km2: VisitFloats  # from the user's last place
    hour_of_week: VisitInts
    in_day: VisitFloats  # the visit's weight in each column, like the rest
    in_month: VisitFloats
    at_hour: VisitFloats
    on_weekday: VisitFloats
    after_pause: VisitFloats
    from_nearby: VisitFloats


class Workspace(NamedTuple):
    pool: Pool
    people: SumTable  # with PERSON_COLUMNS
    categories: SumTable
    met: Ints  # by user: the mark of the latest record that they were seen in
    top: TopK
    anchors: TopK
    steps: Steps
    week: Week
    neighbours: Neighbours
    trails: Trails
    chosen: Chosen
    records: Records


def workspace(places: int, users: int, categories: int, own: int, others: int, people: int) -> Workspace:
    """For a log with this many places, users and categories, and the most that one query can bring up."""
    table = sum_table(places, own + others, TALLIES)
    slots = len(table.code)
    pool = Pool(
        table,
        visit=np.empty((len(VISIT_ROWS), slots), np.int64),
        point=np.full((3, slots), np.nan),  # so that NO_SLOT has no position
        popularity=np.empty(slots, np.int64),
        allowed=np.empty(slots, bool),
        appeal=np.empty((len(APPEAL_ROWS), slots)),
    )
    return Workspace(
        pool,
        sum_table(users, people, len(PERSON_COLUMNS)),
        sum_table(categories + 1, own, len(GROUPS["categories"])),
        np.zeros(users + 1, np.int32),
        top_k(max(slots, people, SCAN_LIMIT)),
        top_k(own),
        scratch(Steps),
        scratch(Week),
        scratch(Neighbours),
        scratch(Trails),
        scratch(Chosen),
        scratch(Records),
    )
