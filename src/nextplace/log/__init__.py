"""The log as models see it: indexed, able to grow, and visible only up to a point."""

from nextplace.log.log import Log
from nextplace.log.queries import NO_TIME, Queries, Visits

__all__ = ["NO_TIME", "Log", "Queries", "Visits"]
