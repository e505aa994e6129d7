"""The registry of models. Each is imported only when asked for, since most need PyTorch."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from nextplace.errors import NextplaceError, require, spelled

if TYPE_CHECKING:
    from nextplace.models.contract import Model
    from nextplace.models.forecasts import Forecaster


class Entry(NamedTuple):
    module: str
    class_name: str
    source: str
    uses: str


MODELS = {
    "ranker": Entry(
        "ranker", "Ranker", "this project", "history, crowd, positions, categories, friends, target time"
    ),
    "mactp": Entry(
        "mactp", "Mactp", "the MACTP paper", "history, positions, categories, friends, times of visits"
    ),
    "eagru": Entry("eagru", "Eagru", "Ghanaati et al.", "history, positions, target time"),
    "popular": Entry("counting", "Popular", "counting rule", "everyone's visits"),
    "favourites": Entry("counting", "Favourites", "counting rule", "the user's visits"),
    "markov": Entry("counting", "Markov", "Gambs et al., MPM 2012", "the user's transitions"),
    "fading": Entry("fading", "Fading", "counting rule", "the user's visits, their ages"),
    "stay-put": Entry("counting", "StayPut", "counting rule", "the user's last place"),
    "strnn": Entry("baselines.strnn", "Strnn", "Liu et al., AAAI 2016", "user, positions, target time"),
    "rnn-short": Entry("baselines.rnn", "RnnShort", "Feng et al., WWW 2018", "the session, times of visits"),
    "rnn-long": Entry("baselines.rnn", "RnnLong", "Feng et al., WWW 2018", "30 days, times of visits"),
    "deepmove": Entry("baselines.deepmove", "DeepMove", "Feng et al., WWW 2018", "history, times of visits"),
    "plspl": Entry(
        "baselines.plspl", "Plspl", "Wu et al., TKDE 2020", "user, history, categories, times of visits"
    ),
    "stgn": Entry("baselines.stgn", "Stgn", "Zhao et al., AAAI 2019", "history, positions, gaps"),
    "arnn": Entry(
        "baselines.arnn", "Arnn", "Guo et al., AAAI 2020", "user, history, positions, categories, times"
    ),
    "geosan": Entry("baselines.geosan", "Geosan", "Lian et al., KDD 2020", "history, positions"),
    "drcf": Entry("baselines.drcf", "Drcf", "Manotumruksa et al., CIKM 2017", "user, the last 5 places"),
    "cara": Entry(
        "baselines.cara", "Cara", "Manotumruksa et al., SIGIR 2018", "user, positions, target time"
    ),
}
COUNTING = ("popular", "favourites", "markov", "fading", "stay-put")
FORECASTERS = ("ranker", "fading")
"""The models that also say whether and when a visit comes."""


def model_type(name: str) -> "type[Model[Any]]":
    if name not in MODELS:
        raise NextplaceError(f"There is no model {name!r}. Choose from: {', '.join(MODELS)}.")
    entry = MODELS[name]
    found: type[Model[Any]] = getattr(require(f"{__name__}.{entry.module}", "neural"), entry.class_name)
    return found


def create(name: str, settings: Mapping[str, Any] | None = None) -> "Model[Any]":
    """An unfitted model. A setting that it lacks, or a value of the wrong kind, is an error."""
    kind = model_type(name)
    return kind(kind.settings_type.parse(settings or {}, name))


def checked_device(name: str) -> str:
    """Only the name is checked. Whether the device is there matters to the neural models alone."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(name)):
        raise NextplaceError(
            f"There is no device {name!r}. {spelled('device', '--device')} takes auto, cpu, cuda, or a "
            "numbered GPU such as cuda:1."
        )
    return name


def forecaster(model: "Model[Any]", name: str) -> "Forecaster[Any]":
    """The model called `name`, which is refused if it cannot forecast."""
    from nextplace.models.forecasts import Forecaster

    if not isinstance(model, Forecaster):
        raise NextplaceError(
            f"The model {name} says only which place is next, and not whether or when a visit comes. "
            f"Use a model that does: {' or '.join(FORECASTERS)}."
        )
    return model
