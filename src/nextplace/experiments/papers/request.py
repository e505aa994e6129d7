"""The part of a paper's plan that the caller asked for, checked before any work."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from nextplace.errors import NextplaceError, spelled
from nextplace.evaluation.backtest import MAX_SEEDS
from nextplace.evaluation.preparation import PROTOCOL, route
from nextplace.evaluation.protocols import protocol_named
from nextplace.experiments.papers.plans import COMPARISON, Plan, PlannedRow, Swept
from nextplace.models import model_type
from nextplace.models.contract import Settings


class Request(NamedTuple):
    plan: Plan
    rows: list[tuple[PlannedRow, Settings]]
    given: Mapping[str, Any]  # the caller's settings
    given_rules: Mapping[str, Any]  # those of them that are the protocol's
    seed: int
    seeds: int
    device: str

    @classmethod
    def of(
        cls,
        plan: Plan,
        only: Sequence[str],
        models: Sequence[str],
        given: Mapping[str, Any],
        baseline_seconds: float | None,
        seed: int,
        seeds: int,
        device: str,
    ) -> Self:
        if not 1 <= seeds <= MAX_SEEDS:
            raise NextplaceError(f"{spelled('seeds', '--seeds')} must be from 1 to {MAX_SEEDS}, not {seeds}.")
        chosen = _chosen(plan, only, models)
        routed = route(given, list(dict.fromkeys(row.model for row in chosen)), plan.model)
        rows = [(row, _settings_for(plan, row, routed, baseline_seconds)) for row in chosen]
        return cls(plan, rows, given, routed[PROTOCOL], seed, seeds, device)

    def rules(self, swept: Swept | None = None) -> Settings:
        """The protocol's settings."""
        values = {**self.given_rules, **dict([swept] if swept else [])}
        return protocol_named(self.plan.model).settings_type.parse(values, self.plan.model)

    def seeds_of(self, row: PlannedRow) -> range:
        repeated = row.model == self.plan.model and not row.swept
        return range(self.seed, self.seed + (self.seeds if repeated else 1))

    @property
    def left_out(self) -> list[str]:
        """A line for what the plan has and this request lacks, if anything."""
        chosen = [row for row, _ in self.rows]
        experiments = {row.experiment for row in chosen}
        parts = {
            row.label if row.experiment in experiments else f"the {row.experiment}": None
            for row in self.plan.rows
            if row not in chosen
        }
        return [f"Skipped, as not asked for: {', '.join(parts)}."] if parts else []


def _chosen(plan: Plan, only: Sequence[str], models: Sequence[str]) -> list[PlannedRow]:
    for kind, asked in (("experiment", only), ("model", models)):
        known = list(dict.fromkeys(getattr(row, kind) for row in plan.rows))
        for name in asked:
            if name not in known:
                raise NextplaceError(f"{plan.title} has no {kind} {name!r}. Choose from: {', '.join(known)}.")
    compared = {*models, "favourites"}
    rows = [row for row in plan.rows if not only or row.experiment in only]
    return [row for row in rows if not models or row.experiment != COMPARISON or row.model in compared]


def _settings_for(
    plan: Plan, row: PlannedRow, routed: Mapping[str, Mapping[str, Any]], cap: float | None
) -> Settings:
    kind = model_type(row.model).settings_type
    capped = cap is not None and row.model in plan.baselines
    offered = dict([row.swept] if row.swept else []) | ({"max_seconds": cap} if capped else {})
    values = {
        **routed[row.model],
        **row.settings,
        **{k: v for k, v in offered.items() if k in kind.model_fields},
    }
    return kind.parse(values, row.model)
