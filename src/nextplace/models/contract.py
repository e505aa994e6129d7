"""The one contract that every model keeps. Models know nothing of files, protocols or metrics."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from nextplace.errors import NextplaceError
from nextplace.log import Log, Queries
from nextplace.models import checked_device
from nextplace.util.arrays import Arrays, Bools, Floats, Ints

VALIDATION_SHARE = 0.1


class Settings(BaseModel):
    """A model's typed settings. `preset=paper` starts from `PAPER`; anything else given overrides that."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)
    PAPER: ClassVar[Mapping[str, Any]] = {}

    preset: Literal["default", "paper"] = "default"
    """`paper` starts from the published sizes and settings, where there are any."""

    @classmethod
    def parse(cls, values: Mapping[str, Any], model: str) -> Self:
        try:
            return cls(**{**(cls.PAPER if values.get("preset") == "paper" else {}), **values})
        except ValidationError as error:
            problem = error.errors()[0]
            key = str(problem["loc"][0]) if problem["loc"] else ""
            if problem["type"] == "extra_forbidden":
                cause = f"{model} has no setting {key!r}. Its settings are: {', '.join(cls.model_fields)}."
            elif key:
                cause = f"{model} cannot take {key}={problem['input']!r}. {problem['msg']}."
            else:
                cause = f"{model} cannot take these settings. {problem['msg']}."
            raise NextplaceError(cause) from None

    def for_refit(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """These settings with the changes. A preset starts afresh."""
        return ({} if "preset" in changes else self.model_dump(mode="json")) | dict(changes)


@dataclass(frozen=True)
class Training:
    """What a model may learn from. The log holds no test row, and its rows are in time order.

    Its tables may name users and places that have no row here. Nothing learned may depend on those.
    """

    log: Log
    held_out: Bools  # by row: in the validation part
    targets: Bools  # by row: of the kind that the model will be asked to predict
    seed: int = 0
    device: str = "auto"
    checkpoint: Path | None = None  # where a long fit keeps its progress, and resumes from
    withdrawn: Callable[[], bool] = bool  # whether rows have been removed from the log's source meanwhile

    def __post_init__(self) -> None:
        checked_device(self.device)

    @classmethod
    def on(cls, log: Log, seed: int = 0, device: str = "auto", checkpoint: Path | None = None) -> Self:
        """Learn from a whole log, validating on its latest rows."""
        return cls(log, latest_share(len(log)), np.ones(len(log), bool), seed, device, checkpoint)

    @property
    def train_rows(self) -> Ints:
        return np.flatnonzero(~self.held_out)

    @property
    def train_targets(self) -> Ints:
        return np.flatnonzero(~self.held_out & self.targets)

    @property
    def validation_targets(self) -> Ints:
        return np.flatnonzero(self.held_out & self.targets)


def latest_share(rows: int) -> Bools:
    """Marks the validation part of a training log."""
    return np.arange(rows) >= rows - int(rows * VALIDATION_SHARE)


class Scope(NamedTuple):
    """Which places may be answers. A scope never changes a place's probability."""

    new_only: bool = False  # leave out the places in the query's history
    among: Ints | None = None  # int32 [1 or queries, n]: distinct place codes, padded with UNKNOWN

    def take(self, which: slice | Ints) -> Self:
        if self.among is None or len(self.among) == 1:
            return self
        return self._replace(among=self.among[which])


EVERYWHERE = Scope()


class Ranking(NamedTuple):
    """[queries, k], best first. Where there are too few places, rows end in UNKNOWN with probability 0."""

    place: Ints
    probability: Floats

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))


SettingsType = TypeVar("SettingsType", bound=Settings)


class Model(ABC, Generic[SettingsType]):
    """A model holds only what it learned. It reads history from the log that comes with each call, so it
    observes new check-ins as soon as the log has them.
    """

    settings_type: ClassVar[type[Settings]] = Settings

    def __init__(self, settings: SettingsType) -> None:
        self.settings = settings

    @abstractmethod
    def fit(self, training: Training) -> None:
        """Learn. The same seed gives the same result on the same device and thread count."""

    @abstractmethod
    def rank(self, log: Log, queries: Queries, k: int, scope: Scope = EVERYWHERE) -> Ranking:
        """The k likeliest next places of each query, ties going to the lower `log.catalogue.tiebreak`.

        The log is the one fitted on, or one that has more rows and gives the same codes to what both hold.
        """

    def explain(self, log: Log, queries: Queries, ranking: Ranking, names: Sequence[str]) -> list[list[str]]:
        """A short reason for each place of a ranking, [queries][k]. `names` says what to call each place."""
        return [["" for _ in places] for places in ranking.place]

    def forget(self, users: Bools, places: Bools) -> None:
        """Keep only what belongs to the users and places marked. They are renumbered in order.

        The marks cover the log as it stands, which may have grown since the fit. This is called on a shallow
        copy, so it must replace attributes and never write into them.
        """

    def forget_rows(self, log: Log) -> None:
        """Drop any copy of a row's values that the log no longer has. It follows `forget`, on that copy."""

    def has_weights(self) -> bool:
        """Whether the fit left weights that reflect its check-ins. Codes and times are no weights."""
        return any(array.size and array.dtype.kind == "f" for array in self.arrays().values())

    def arrays(self) -> Arrays:
        """Everything learned, as numeric arrays."""
        return {}

    def restore(self, arrays: Arrays) -> None:
        """Take back what `arrays` returned, in place of a fit."""
