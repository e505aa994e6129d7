"""A search so far, and its file."""

from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, ValidationError

from nextplace.errors import NextplaceError, spelled
from nextplace.util.tables import as_text
from nextplace.util.terminal import printable
from nextplace.util.writing import replacing

SHOWN = 5


class Trial(BaseModel):
    number: int
    settings: dict[str, Any]  # those searched
    score: float | None = None
    seconds: float | None = None
    failure: str | None = None


class Study(BaseModel):
    """What `tune` found. It holds settings, scores and a digest of the data, but no check-in.

    Print it, or pass its `settings` to `fit` or `evaluate`.

    Attributes:
        trials: Each has a `number`, the `settings` tried, and a `score` or a `failure`. Trial 0 tries the
            defaults.

    Example:
        >>> import nextplace
        >>> study = nextplace.tune(nextplace.simulate(users=5, places=20, checkins=200), "fading", trials=2)
        >>> study.best.score >= study.trials[0].score
        True
    """

    version: Literal[1, 2] = 2
    model: str
    protocol: str
    metric: str
    seed: int
    data: str
    cases: int
    fixed: dict[str, Any]
    space: dict[str, str]
    seen_in_pretraining: list[str] = []
    notes: list[str] = []
    trials: list[Trial] = []

    @property
    def best(self) -> Trial:
        """The earliest trial with the highest score."""
        return max(self.trials, key=lambda trial: -1 if trial.score is None else trial.score)

    @property
    def settings(self) -> dict[str, Any]:
        """The best settings, as `fit` and `evaluate` take them."""
        return self.fixed | self.best.settings

    def __str__(self) -> str:
        scored = sorted(
            (trial for trial in self.trials if trial.score is not None), key=lambda t: -(t.score or 0)
        )
        rows = {
            f"{trial.number}{' (defaults)' * (trial.number == 0)}": {self.metric: f"{trial.score:.4f}"}
            | {key: _short(value) for key, value in trial.settings.items()}
            for rank, trial in enumerate(scored)
            if rank < SHOWN or trial.number == 0
        }
        options = " ".join(f"--set {key}={value}" for key, value in self.settings.items())
        best = spelled(f"{self.model!r}, settings={self.settings!r}", f"--model {self.model} {options}")
        notes = "".join(f"Note: {printable(note)}\n" for note in self.notes)
        failed = len(self.trials) - len(scored)
        return (
            f"{self.model} on {self.cases:,} validation cases of {self.protocol}. "
            f"Trials: {len(self.trials)}{f', of which {failed} failed' * (failed > 0)}.\n{notes}\n"
            f"{as_text(pd.DataFrame.from_dict(rows, orient='index').rename_axis('trial'))}\n\n"
            "The best score is optimistic, since it was chosen on these cases. Evaluate or fit with:\n"
            f"{best}"
        )


def resume_study(study: Study, path: Path) -> Study:
    """The search, with the trials that the file holds of it."""
    if not path.exists():
        return study
    cure = "Name another study file to start afresh."
    try:
        saved = Study.model_validate_json(path.read_bytes())
    except ValidationError:
        raise NextplaceError(f"{path} is not a study that this release can read. {cure}") from None
    for key in Study.model_fields:
        if key not in ("trials", "notes") and getattr(saved, key) != getattr(study, key):
            what = {
                "version": "an earlier release, whose scores do not compare with this one's",
                "data": "different data or another task",
                "fixed": "other fixed settings",
                "space": "another search space",
            }.get(key, f"the {key} {getattr(saved, key)!r}")
            raise NextplaceError(f"Cannot resume {path}: it was made with {what}. {cure}")
    return study.model_copy(update={"trials": saved.trials})


def save_study(study: Study, path: Path) -> None:
    with replacing(path) as file:
        file.write(study.model_dump_json(indent=2).encode())


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
