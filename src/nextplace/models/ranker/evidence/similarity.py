"""How alike two times, gaps or positions are, from 0 to 1. Rational curves cost far less than exp.

Clocks are floats here, because the processor divides many of those at once, and integers only one by one.
"""

import numpy as np

from nextplace.util.arrays import Floats
from nextplace.util.compiled import subroutine
from nextplace.util.units import DAY, HOUR, MINUTE, WEEK

ABOUT_AN_HOUR, PART_OF_DAY = 80.0 * MINUTE, 4.0 * HOUR
PAUSE = 5.0 * HOUR
OTHER_DAY_TYPE = 0.3
"""How much a weekday says of a weekend, and the other way round."""
LONGEST = 365.0 * DAY
"""Longer spans count as this, which keeps a far-off time within what the scorer has seen."""
FAR_KM2 = 4e8
"""Stands for the squared distance to a place with no position."""
MONDAY = 4.0 * DAY + 4 * HOUR
"""The first start of a week. The day turns at 4 in the morning, so a night out belongs to its evening."""


@subroutine
def least(one: float, other: float) -> float:
    """Unlike `min`, it passes over NaN in its first argument, and takes one instruction."""
    return one if one < other else other


@subroutine
def fading(age: float, scale: float) -> float:
    root = scale / (scale + abs(age))
    return root * root


@subroutine
def bell(difference: float, width: float) -> float:
    return fading(difference * difference, width * width)


@subroutine
def cycles(seconds: float, period: float) -> float:
    """How many whole periods. Half a second keeps rounding from deciding."""
    return float(np.floor((seconds + 0.5) / period))


@subroutine
def phase(seconds: float, period: float) -> float:
    return seconds - period * cycles(seconds, period)


@subroutine
def apart(difference: float, period: float) -> float:
    """How far apart two times are within a cycle."""
    return abs(phase(difference + period / 2, period) - period / 2)


@subroutine
def day_number(clock: float) -> float:
    return cycles(clock - MONDAY, 1.0 * DAY)


@subroutine
def weekday(clock: float) -> float:
    """Monday is 0."""
    return day_number(phase(clock - MONDAY, 1.0 * WEEK) + MONDAY)


@subroutine
def hour_of_week(clock: float) -> int:
    return int(cycles(phase(clock - MONDAY, 1.0 * WEEK), 1.0 * HOUR))


@subroutine
def day_match(one: float, other: float) -> float:
    return 1.0 if (one >= 5) == (other >= 5) else OTHER_DAY_TYPE


@subroutine
def span_match(one: float, other: float) -> float:
    shorter = least(one, other)
    return (shorter + 2 * MINUTE) / (one + other - shorter + 2 * MINUTE)


@subroutine
def paused(gap: float) -> float:
    """How surely a gap parts two outings."""
    return gap * gap / (gap * gap + PAUSE * PAUSE)


@subroutine
def spanned(seconds: float, unit: float) -> float:
    return least(abs(seconds), LONGEST) / unit


@subroutine
def squared_km(x: float, y: float, z: float) -> float:
    """Of the difference between two points."""
    return least(x * x + y * y + z * z, FAR_KM2)


@subroutine
def slots_km2(point: Floats, one: int, other: int) -> float:
    return squared_km(
        point[0, one] - point[0, other], point[1, one] - point[1, other], point[2, one] - point[2, other]
    )


@subroutine
def known_km(squared: float) -> float:
    """0 where a position is unknown."""
    return float(np.sqrt(squared)) if squared < FAR_KM2 else 0.0


@subroutine
def nearness(squared: float, width_km: float) -> float:
    """A half at the distance `width_km`."""
    return width_km * width_km / (width_km * width_km + squared)
