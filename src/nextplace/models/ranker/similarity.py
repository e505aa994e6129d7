"""How alike two times, gaps or positions are, from 0 to 1. Rational curves cost far less than exp."""

from nextplace.util.arrays import Floats
from nextplace.util.compiled import subroutine

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800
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
def gap_match(gap: float, wanted: float) -> float:
    """How like the wanted gap this one is. With none wanted (a negative one), how short it is."""
    if wanted < 0:
        return fading(gap, 4.0 * HOUR)
    return (min(gap, wanted) + 2 * MINUTE) / (max(gap, wanted) + 2 * MINUTE)


@subroutine
def weekday(clock: int) -> int:
    """Monday is 0. The day turns at 4 in the morning, so a night out belongs to its evening."""
    return (day_number(clock) + 3) % 7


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
