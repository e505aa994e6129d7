"""The default model: retrieve about a hundred candidates, and score them from evidence."""

from nextplace.models.ranker.model import Ranker

__all__ = ["Ranker"]
