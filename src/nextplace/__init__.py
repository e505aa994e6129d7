"""Predict where a person goes next from a log of visits."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nextplace.errors import NextplaceError

if TYPE_CHECKING:
    from nextplace import cities as cities
    from nextplace.cluster import on_ray
    from nextplace.data.checkins import Checkins
    from nextplace.data.simulation import simulate
    from nextplace.evaluation import Evaluation, evaluate, export_cases
    from nextplace.experiments.papers.reproduce import reproduce
    from nextplace.experiments.tuning import tune
    from nextplace.predictor import Predictor, fit, load
    from nextplace.readers import inspect, read
    from nextplace.report import write_report
    from nextplace.sharding import fit_shards

    __version__: str

# Each name is imported on first use, so that `nextplace --help` loads no heavy library.
_HOMES = {
    "Checkins": "data.checkins",
    "Evaluation": "evaluation",
    "Predictor": "predictor",
    "evaluate": "evaluation",
    "export_cases": "evaluation",
    "fit": "predictor",
    "fit_shards": "sharding",
    "inspect": "readers",
    "load": "predictor",
    "on_ray": "cluster",
    "read": "readers",
    "reproduce": "experiments.papers.reproduce",
    "simulate": "data.simulation",
    "tune": "experiments.tuning",
    "write_report": "report",
}

__all__ = [
    "Checkins",
    "Evaluation",
    "NextplaceError",
    "Predictor",
    "evaluate",
    "export_cases",
    "fit",
    "fit_shards",
    "inspect",
    "load",
    "on_ray",
    "read",
    "reproduce",
    "simulate",
    "tune",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("nextplace")
    if name == "cities":
        return import_module("nextplace.cities")
    if name not in _HOMES:
        raise AttributeError(f"module 'nextplace' has no attribute {name!r}")
    return getattr(import_module(f"nextplace.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__", "cities"]
