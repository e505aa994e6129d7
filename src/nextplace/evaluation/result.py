"""What a backtest found."""

import os
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nextplace.evaluation import display
from nextplace.evaluation.grading import Outcome
from nextplace.evaluation.setup import Setup
from nextplace.evaluation.split import Split
from nextplace.evaluation.summary import VS_COUNTING, VS_FAVOURITES, summarise
from nextplace.evaluation.tasks import NEXT
from nextplace.models.metrics import METRICS, MISS
from nextplace.util.arrays import UNKNOWN, Ints
from nextplace.util.tables import as_latex, as_markdown, check_export_path
from nextplace.util.writing import replacing, write_table


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` found. Print it, show it in a notebook, or take its figures with the methods below.

    Attributes:
        protocol: How the cases were made.
        failures: By model, what went wrong.
        seen: By model, the sets that it was pretrained on which match the test part in period and region.
        anytime: After a default `evaluate`, the same fits' evaluation under that protocol. Otherwise None.

    Example:
        >>> import nextplace
        >>> print(nextplace.evaluate(nextplace.simulate(users=5, places=20, checkins=200), "markov"))
        Protocol chronological, target's time unknown: 40 cases from ...
    """

    protocol: str
    split: Split
    runs: Mapping[str, Sequence[Any]]  # by model, an outcome for each seed
    failures: Mapping[str, str] = field(default_factory=dict)
    seen: Mapping[str, Sequence[str]] = field(default_factory=dict)
    anytime: "Evaluation | None" = None
    setup: Setup = field(default_factory=Setup)

    @property
    def outcomes(self) -> dict[str, Outcome]:
        """Each model's answers under its first seed."""
        return {name: runs[0] for name, runs in self.runs.items()}

    def to_dict(self) -> dict[str, Any]:
        """Everything but the single cases.

        Returns:
            What the command prints as JSON. Each model's figures are under `results`.

        Example:
            >>> import nextplace
            >>> result = nextplace.evaluate(nextplace.simulate(users=5, places=20, checkins=200), "markov")
            >>> sorted(result.to_dict()["results"]["markov"]["vs_best_counting"]["mrr"])
            ['difference', 'interval', 'model']
        """
        return deepcopy(self._summary)

    def to_frame(self) -> pd.DataFrame:
        """The figures as numbers.

        Returns:
            A row per model. `mrr_gain` and its kin are differences from `favourites`, and `mrr_lead` and its
            kin from the best counting model, each with its interval's `_low` and `_high`. The other tasks
            have their own figures, with `_lead` for the difference from their baseline.

        Example:
            >>> import nextplace
            >>> result = nextplace.evaluate(nextplace.simulate(users=5, places=20, checkins=200), "markov")
            >>> result.to_frame()[["acc@1", "mrr", "mrr_lead"]].shape
            (5, 3)
        """
        rows = {}
        for name, result in self._summary["results"].items():
            figures, differences = self._columns(result)
            row = {key: result[key] for key in (*figures, "fit_seconds", "queries_per_second", "seeds")}
            row |= {f"{metric}_std": spread for metric, spread in (result["std"] or {}).items()}
            rows[name] = row | differences
        table = pd.DataFrame.from_dict(rows, orient="index").astype(float).astype({"seeds": int})
        if any(self.seen.values()):
            table["seen_in_pretraining"] = [bool(self.seen.get(name)) for name in rows]
        return table.rename_axis("model")

    def to_markdown(self) -> str:
        """The comparison, with what must be said beside it.

        Returns:
            A Markdown table and its caption.

        Example:
            >>> import nextplace
            >>> result = nextplace.evaluate(nextplace.simulate(users=5, places=20, checkins=200), "markov")
            >>> print(result.to_markdown())
            | model | Acc@1 | ...
        """
        return as_markdown(*self._comparison())

    def to_latex(self) -> str:
        """The comparison, with what must be said beside it.

        Returns:
            A table for the booktabs package.

        Example:
            >>> import nextplace
            >>> result = nextplace.evaluate(nextplace.simulate(users=5, places=20, checkins=200), "markov")
            >>> "tabular" in result.to_latex()
            True
        """
        return as_latex(*self._comparison())

    def save_table(self, path: str | os.PathLike[str]) -> None:
        """Write the comparison.

        Args:
            path: A name that ends with .md, .tex, .csv or .parquet.

        Example:
            >>> import nextplace
            >>> result = nextplace.evaluate(nextplace.simulate(users=5, places=20, checkins=200), "markov")
            >>> result.save_table("comparison.csv")
        """
        suffix = check_export_path(path).suffix.lower()
        if suffix in (".md", ".tex"):
            with replacing(path) as file:
                file.write((self.to_markdown() if suffix == ".md" else self.to_latex()).encode())
        else:
            keys = ("protocol", "time_known", "cases", "fingerprint")
            facts = {key: self._summary[key] for key in keys}
            write_table(self.to_frame().assign(**facts).reset_index(), path)

    def cases(self) -> pd.DataFrame:
        """Every model's answer to every case. These are people's visits.

        Returns:
            A row per model and case, in time order. `rank` is empty where the true place was not listed.
            Under `anytime`, `as_of` is the moment of the question, and gives the order. With several seeds
            there is a row for each, and a last column `seed`. docs/forecasts.md has the other tasks' columns.

        Example:
            >>> import nextplace
            >>> result = nextplace.evaluate(nextplace.simulate(users=5, places=20, checkins=200), "markov")
            >>> list(result.cases())
            ['model', 'user', 'time', 'place', 'rank', 'predicted', 'probability']
        """
        tables = [
            self._cases(outcome).assign(model=name, seed=outcome.seed).astype({"seed": "Int64"})
            for name, runs in self.runs.items()
            for outcome in runs
        ]
        table = pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
        table.insert(0, "model", table.pop("model"))
        return table if len(tables) > len(self.runs) else table.drop(columns="seed")

    def __repr__(self) -> str:
        return display.text(self._blocks())

    def _repr_html_(self) -> str:
        return display.html(self._blocks())

    @cached_property
    def _summary(self) -> dict[str, Any]:
        split = self.split
        return {
            "protocol": self.protocol,
            "time_known": split.time_known,
            "new_only": split.new_only,
            **self._question(),
            "checkins": {
                "train": int(split.train.sum()),
                "validation": int(split.validation.sum()),
                "test": int(split.test.sum()),
            },
            "removed": {**split.checkins.dropped, **split.removed},
            "notes": list(split.notes),
            "results": {
                name: result | {"seen_in_pretraining": list(self.seen.get(name, ()))}
                for name, result in self._results().items()
            },
            "failures": dict(self.failures),
            "anytime": self.anytime and self.anytime._summary,
        }

    @staticmethod
    def _gaps(word: str, gaps: Mapping[str, Any]) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        for metric, gap in gaps.items():
            column, (low, high) = f"{metric}_{word}", gap["interval"] or (None, None)
            columns |= {column: gap["difference"], f"{column}_low": low, f"{column}_high": high}
        return columns

    # The rest is particular to the next place, and the other tasks replace it.

    def _question(self) -> dict[str, Any]:
        split = self.split
        users = len(np.unique(split.checkins.user_code[split.cases]))
        return {"task": NEXT, "cases": len(split.cases), "users": users, "fingerprint": split.fingerprint}

    def _results(self) -> dict[str, dict[str, Any]]:
        return summarise(self.runs, self.split)

    def _columns(self, result: dict[str, Any]) -> tuple[Iterable[str], dict[str, Any]]:
        """The keys of a model's figures, and the columns that its intervals and differences make."""
        gaps = self._gaps("gain", result[VS_FAVOURITES]) | self._gaps("lead", result[VS_COUNTING])
        return [key for key in (*METRICS, *display.ASIDES) if key in result], gaps

    def _cases(self, outcome: Any) -> pd.DataFrame:
        """Indexed by case."""
        log, rows, moments = self.split.checkins, self.split.cases, self.split.moments
        ids, none = log.place_ids(outcome.predicted), outcome.predicted == UNKNOWN
        return pd.DataFrame(
            {
                "user": log.user_ids(log.user_code[rows]),
                **({} if moments is None else {"as_of": in_utc(moments)}),
                "time": in_utc(log.time[rows]),
                "place": log.place_ids(log.place_code[rows]),
                "rank": pd.arrays.IntegerArray(outcome.rank, outcome.rank == MISS),
                "predicted": np.where(none, "", ids)
                if ids.dtype == object
                else pd.arrays.IntegerArray(ids, none),
                "probability": outcome.probability,
            }
        )

    def _comparison(self) -> tuple[pd.DataFrame, str]:
        return display.comparison(self._summary), display.caption(self._summary)

    def _blocks(self) -> Iterable[display.Block]:
        return display.blocks(self._summary)


def in_utc(seconds: Ints) -> pd.DatetimeIndex:
    return pd.to_datetime(seconds, unit="s", utc=True)
