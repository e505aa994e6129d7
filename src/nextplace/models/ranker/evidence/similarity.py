"""How alike two times, gaps or positions are, from 0 to 1. Rational curves cost far less than exp."""

import math

from nextplace.util.arrays import Floats
from nextplace.util.compiled import subroutine
from nextplace.util.units import DAY, HOUR, MINUTE, WEEK

ABOUT_AN_HOUR, PART_OF_DAY = 80.0 * MINUTE, 4.0 * HOUR
PAUSE = 5.0 * HOUR
OTHER_DAY_TYPE = 0.3
"""How much a weekday says of a weekend, and the other way round."""
LONGEST = 365 * DAY
"""Longer spans count as this, which keeps a far-off time within what the scorer has seen."""
FAR_KM2 = 4e8
"""Stands for the squared distance to a place with no position."""


@subroutine
def fading(age: float, scale: float) -> float:
    root = scale / (scale + abs(age))
    return root * root


@subroutine
def bell(difference: float, width: float) -> float:
    return fading(difference * difference, width * width)


@subroutine
def apart(one: int, other: int, period: int) -> float:
    """How far apart two points of a cycle are. Both are already within the period."""
    difference = abs(one - other)
    return float(min(difference, period - difference))


@subroutine
def span_match(one: float, other: float) -> float:
    return (min(one, other) + 2 * MINUTE) / (max(one, other) + 2 * MINUTE)


@subroutine
def paused(gap: float) -> float:
    """How surely a gap parts two outings."""
    return gap * gap / (gap * gap + PAUSE * PAUSE)


@subroutine
def spanned(seconds: int, unit: int) -> float:
    return min(abs(seconds), LONGEST) / unit


@subroutine
def same_day_type(one: int, other: int) -> bool:
    return (one >= 5) == (other >= 5)


@subroutine
def day_match(one: int, other: int) -> float:
    return 1.0 if same_day_type(one, other) else OTHER_DAY_TYPE


@subroutine
def weekday(clock: int) -> int:
    """Monday is 0. The day turns at 4 in the morning, so a night out belongs to its evening."""
    return (day_number(clock) + 3) % 7


@subroutine
def hour_of_week(clock: int) -> int:
    """From 4 in the morning on Monday."""
    return (clock // HOUR - 4 + 3 * 24) % (WEEK // HOUR)


@subroutine
def day_number(clock: int) -> int:
    return (clock - 4 * HOUR) // DAY


@subroutine
def squared_km(points: Floats, one: int, others: Floats, other: int) -> float:
    x = points[one, 0] - others[other, 0]
    y = points[one, 1] - others[other, 1]
    z = points[one, 2] - others[other, 2]
    squared = float(x * x + y * y + z * z)
    return squared if squared < FAR_KM2 else FAR_KM2  # NaN fails the test


@subroutine
def km(points: Floats, one: int, other: int) -> float:
    """0 where either position is unknown."""
    squared = squared_km(points, one, points, other)
    return math.sqrt(squared) if squared < FAR_KM2 else 0.0


@subroutine
def nearness(squared: float, width_km: float) -> float:
    """A half at the distance `width_km`."""
    return width_km * width_km / (width_km * width_km + squared)
