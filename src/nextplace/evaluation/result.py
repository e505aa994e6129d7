"""What a backtest found."""

import os
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nextplace.evaluation import display
from nextplace.evaluation.outcome import Outcome
from nextplace.evaluation.split import Split
from nextplace.evaluation.summary import VERSUS, YARDSTICK, summarise
from nextplace.models.metrics import METRICS, MISS
from nextplace.util.tables import as_latex, as_markdown, check_export_path
from nextplace.util.writing import replacing, write_table

__all__ = ["Evaluation", "Outcome"]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Print it, show it in a notebook, or take its figures with the methods below."""

    protocol: str
    split: Split
    runs: Mapping[str, Sequence[Outcome]]  # by model, one for each seed
    failures: Mapping[str, str] = field(default_factory=dict)  # by model, what went wrong

    @property
    def outcomes(self) -> dict[str, Outcome]:
        """Each model's answers under its first seed."""
        return {name: runs[0] for name, runs in self.runs.items()}

    def to_dict(self) -> dict[str, Any]:
        """Everything but the single cases, ready for JSON."""
        return deepcopy(self._summary)

    def to_frame(self) -> pd.DataFrame:
        """The figures as numbers, with a row per model."""
        rows = {}
        for name, result in self._summary["results"].items():
            row = {key: result[key] for key in (*METRICS, "calibration_error", "fit_seconds")}
            row |= {"queries_per_second": result["queries_per_second"], "seeds": result["seeds"]}
            row |= {f"{metric}_std": spread for metric, spread in (result["std"] or {}).items()}
            for metric, gain in result[VERSUS].items():
                low, high = gain["interval"] or (None, None)
                row |= {
                    f"{metric}_gain": gain["difference"],
                    f"{metric}_gain_low": low,
                    f"{metric}_gain_high": high,
                }
            rows[name] = row
        table = pd.DataFrame.from_dict(rows, orient="index").astype(float).astype({"seeds": int})
        return table.rename_axis("model")

    def to_markdown(self) -> str:
        return as_markdown(display.comparison(self._summary), display.caption(self._summary))

    def to_latex(self) -> str:
        """A table for the booktabs package."""
        return as_latex(display.comparison(self._summary), display.caption(self._summary))

    def save_table(self, path: str | os.PathLike[str]) -> None:
        """Write the comparison as .md, .tex, .csv or .parquet."""
        suffix = check_export_path(path).suffix.lower()
        if suffix in (".md", ".tex"):
            with replacing(path) as file:
                file.write((self.to_markdown() if suffix == ".md" else self.to_latex()).encode())
        else:
            facts = {key: self._summary[key] for key in ("protocol", "time_known", "cases", "fingerprint")}
            write_table(self.to_frame().assign(**facts).reset_index(), path)

    def cases(self) -> pd.DataFrame:
        """A row per model and case, in time order. `rank` is empty where the true place was not listed.

        With several seeds there is a row for each, and a last column `seed`.
        """
        log, rows = self.split.checkins, self.split.cases
        asked = {
            "user": log.users[log.user_code[rows]],
            "time": pd.to_datetime(log.time[rows], unit="s", utc=True),
            "place": log.places.ids[log.place_code[rows]],
        }
        tables = [
            pd.DataFrame({"model": name, **asked}).assign(
                rank=pd.arrays.IntegerArray(outcome.rank, outcome.rank == MISS),
                predicted=np.append(log.places.ids, "")[outcome.predicted],
                probability=outcome.probability,
                seed=pd.Series(outcome.seed, range(len(rows)), "Int64"),
            )
            for name, runs in self.runs.items()
            for outcome in runs
        ]
        table = pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
        return table if len(tables) > len(self.runs) else table.drop(columns="seed")

    def __repr__(self) -> str:
        return display.text(self._summary)

    def _repr_html_(self) -> str:
        return display.html(self._summary)

    @cached_property
    def _summary(self) -> dict[str, Any]:
        split, yardstick = self.split, self.outcomes.get(YARDSTICK)
        return {
            "protocol": self.protocol,
            "time_known": split.time_known,
            "new_only": split.new_only,
            "cases": len(split.cases),
            "users": len(np.unique(split.checkins.user_code[split.cases])),
            "fingerprint": split.fingerprint,
            "checkins": {
                "train": int(split.train.sum()),
                "validation": int(split.validation.sum()),
                "test": int((~(split.train | split.validation)).sum()),
            },
            "removed": {**split.checkins.dropped, **split.removed},
            "notes": list(split.notes),
            "results": {name: summarise(runs, split, yardstick) for name, runs in self.runs.items()},
            "failures": dict(self.failures),
        }
