"""The caller's ids in, tidy tables out."""

from nextplace.predictor.predictor import Predictor, fit, load

__all__ = ["Predictor", "fit", "load"]
