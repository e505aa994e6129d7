"""Queries in, candidates and their evidence out. Training and every kind of prediction use this one path."""

from nextplace.models.ranker.evidence.gathering import Evidence, gather
from nextplace.models.ranker.evidence.workspace import CANDIDATES

__all__ = ["CANDIDATES", "Evidence", "gather"]
