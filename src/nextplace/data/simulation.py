"""A simulated city: homes, work, weekly routines, exploration and friends. No real person is in it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError, spelled
from nextplace.util.arrays import Floats, Ints


class PlaceType(NamedTuple):
    name: str
    share: float  # of the city's places
    hour: float  # when people come, on the local clock
    spread_hours: float
    weekday: float  # how often, relative to the others
    weekend: float
    near_work: bool


CATEGORIES = (
    PlaceType("Home", 0.20, 21.5, 1.0, 1.6, 1.8, False),
    PlaceType("Office", 0.10, 9.0, 0.5, 2.2, 0.05, True),
    PlaceType("Cafe", 0.14, 8.0, 0.5, 1.0, 0.8, False),
    PlaceType("Restaurant", 0.20, 12.7, 0.6, 1.3, 1.1, True),
    PlaceType("Gym", 0.05, 18.0, 0.5, 0.7, 0.3, True),
    PlaceType("Shop", 0.14, 16.5, 1.6, 0.4, 1.4, False),
    PlaceType("Bar", 0.11, 20.0, 0.9, 0.4, 1.3, False),
    PlaceType("Park", 0.06, 14.5, 1.5, 0.1, 1.2, False),
)
HOME, OFFICE = 0, 1
CENTRE = (48.2, 16.37)
UTC_OFFSET_MINUTES = 60
FIRST_MONDAY = 1_704_067_200  # 1 January 2024
PLACES_PER_DISTRICT = 120
CIRCLE = 6  # people who know each other and share their tastes
EXPLORE, JOIN_FRIEND = 0.15, 0.12
MAX_SIZE = 100_000_000


def simulate(users: int = 300, places: int = 1500, checkins: int = 30_000, seed: int = 0) -> Checkins:
    """A seeded log of exactly this many check-ins, by at most this many users at this many places.

    Activity and popularity have long tails, as in real logs.

    Args:
        users: How many people live in the city.
        places: How many places it has; at least 20.
        checkins: How many check-ins to make.
        seed: The same seed gives the same log.

    Returns:
        `Checkins` with positions, categories, names and friendships.

    >>> import nextplace
    >>> nextplace.simulate(users=5, places=20, checkins=100)
    <Checkins: 100 check-ins, 5 users, ... places, 10 friendships>
    """
    for name, size, least in (("users", users, 1), ("places", places, 20), ("checkins", checkins, 1)):
        if not least <= size <= MAX_SIZE:
            raise NextplaceError(
                f"{spelled(name, f'--{name}')} must be from {least} to {MAX_SIZE:,}, not {size:,}."
            )
    if checkins > 100_000 * users or seed < 0:
        raise NextplaceError("A user has at most 100,000 check-ins, and the seed cannot be negative.")
    random = np.random.default_rng(seed)
    city = _City(places, random)
    user, time, category = _schedule(users, checkins, random)
    place, friends = _choose_places(city, users, user, category, random)

    user_ids, place_ids = (
        pd.Index([f"{kind}{i}" for i in range(n)]) for kind, n in (("u", users), ("p", places))
    )
    kinds = np.array([category.name for category in CATEGORIES], object)[city.category]
    by_place = {"category": list(kinds), "name": [f"{kind} {i}" for i, kind in enumerate(kinds)]}
    rows = {
        "user": pd.Categorical.from_codes(user, user_ids),
        "place": pd.Categorical.from_codes(place, place_ids),
        "time": time,
        "lat": city.lat[place],
        "lon": city.lon[place],
        "utc_offset_minutes": np.full(checkins, UTC_OFFSET_MINUTES, np.int16),
        **{column: pd.Categorical(values)[place] for column, values in by_place.items()},
    }
    return Checkins.build(rows, {"user": user_ids[friends[:, 0]], "friend": user_ids[friends[:, 1]]})


class _City:
    """Places in districts. Every district has every category."""

    def __init__(self, places: int, random: np.random.Generator) -> None:
        self._random = random
        self.districts = max(1, places // PLACES_PER_DISTRICT)
        groups = self.districts * len(CATEGORIES)
        shares = np.tile([category.share for category in CATEGORIES], self.districts) / self.districts
        self._group = np.sort(np.append(np.arange(groups), random.choice(groups, places - groups, p=shares)))
        district, self.category = np.divmod(self._group, len(CATEGORIES))

        # Districts lie on a sunflower spiral, so close numbers are similarly far from the centre.
        turn = np.arange(self.districts)
        centres = 1.3 * np.sqrt(turn) * np.exp(2.399963j * turn)
        km = centres[district] + random.normal(0, 0.4, places) + 1j * random.normal(0, 0.4, places)
        self.lat = np.round(CENTRE[0] + km.imag / 111.2, 6)
        self.lon = np.round(CENTRE[1] + km.real / (111.2 * np.cos(np.radians(CENTRE[0]))), 6)

        appeal = np.where(self.category == HOME, 1, random.lognormal(0, 1.2, places))
        self._cumulative: Floats = np.append(0, np.cumsum(appeal))

    def pick(self, district: Ints, category: Ints) -> Ints:
        """A place of each category in each district, the appealing ones more often."""
        bounds = np.searchsorted(self._group, np.arange(self.districts * len(CATEGORIES) + 1))
        group = district * len(CATEGORIES) + category
        draw = self._random.uniform(self._cumulative[bounds[group]], self._cumulative[bounds[group + 1]])
        return np.minimum(np.searchsorted(self._cumulative, draw, side="right"), bounds[group + 1]) - 1

    def central(self, count: int) -> Ints:
        """Districts, drawn with a strong pull to the centre."""
        return ((self.districts + 1) ** self._random.random(count) - 1).astype(np.int64)


def _schedule(users: int, checkins: int, random: np.random.Generator) -> tuple[Ints, Ints, Ints]:
    """Who checks in, when, and at what kind of place."""
    activity = np.minimum(random.lognormal(0, 1.25, users), 400)
    user = np.repeat(np.arange(users), random.multinomial(checkins, activity / activity.sum()))
    weeks = max(2, min(checkins // (8 * users), 5000), min(int(np.bincount(user).max()) // 60, 5000))
    rates = np.array([[c.weekday for c in CATEGORIES]] * 5 + [[c.weekend for c in CATEGORIES]] * 2).ravel()
    weekday, category = np.divmod(random.choice(len(rates), checkins, p=rates / rates.sum()), len(CATEGORIES))
    usual, spread = np.array([(c.hour, c.spread_hours) for c in CATEGORIES]).T
    hour = (
        usual[category] + spread[category] * random.normal(size=checkins) + random.normal(0, 0.6, users)[user]
    )
    day = random.integers(weeks, size=checkins) * 7 + weekday
    time = FIRST_MONDAY + day * 86_400 + (hour * 3600).astype(np.int64) - UTC_OFFSET_MINUTES * 60

    # Nobody checks in twice in one second: raise each time to at least one above the user's last.
    key = user << 34 | time
    order = np.argsort(key)
    steps = np.arange(checkins)
    distinct: Ints = (np.maximum.accumulate(key[order] - steps) + steps) & (2**34 - 1)
    return user, distinct, category[order]


def _choose_places(
    city: _City, users: int, user: Ints, category: Ints, random: np.random.Generator
) -> tuple[Ints, Ints]:
    """Each check-in's place, and the friendships that shaped the choice."""
    home, work = random.integers(city.districts, size=users), city.central(users)
    base = np.where([c.near_work for c in CATEGORIES], work[:, None], home[:, None])
    kinds = np.broadcast_to(np.arange(len(CATEGORIES)), base.shape)
    haunts = np.stack([city.pick(base, kinds) for _ in range(3)])

    def friend_of(people: Ints) -> Ints:
        chosen: Ints = people // CIRCLE * CIRCLE + random.integers(CIRCLE, size=len(people))
        return chosen.clip(max=users - 1)

    fixed = category <= OFFICE
    habit = np.where(fixed, 0, random.choice(3, len(user), p=[0.65, 0.25, 0.1]))
    draw = np.where(fixed, 1, random.random(len(user)))
    place = haunts[habit, user, category]
    joins, explores = draw < JOIN_FRIEND, (draw >= JOIN_FRIEND) & (draw < JOIN_FRIEND + EXPLORE)
    place[joins] = haunts[0, friend_of(user[joins]), category[joins]]
    local = random.random(explores.sum()) < 0.7
    district = np.where(local, base[user[explores], category[explores]], city.central(len(local)))
    place[explores] = city.pick(district, category[explores])

    one = np.repeat(np.arange(users), CIRCLE)
    other = one // CIRCLE * CIRCLE + np.tile(np.arange(CIRCLE), users)
    return place, np.column_stack([one, other])[(one < other) & (other < users)]
