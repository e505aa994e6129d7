"""Choosing each neural model's defaults, on validation data and with the same budget for all."""

import json
import math
from statistics import geometric_mean
from typing import Any, NamedTuple

import nextplace
from benchmarks.common.public_sets import NEW_YORK, load
from benchmarks.fair_trial.plan import TrialPlan
from nextplace.data.digest import digest
from nextplace.evaluation.backtest import backtest
from nextplace.evaluation.preparation import make_split
from nextplace.experiments.papers.plans import PLANS
from nextplace.models import COUNTING, MODELS, create
from nextplace.models.metrics import means

SEARCHED = ("gowalla-ca", "gowalla-houston")
"""Under `chronological`. The first has friendships and short histories, and the second has long ones."""
CHECKED = (NEW_YORK, "gowalla-la", "gowalla-houston")
"""Under the protocol of the paper that the model belongs to."""
FINALISTS = 2  # from each search
CHECK_SEED = 1  # not the searches' own, so that a lucky fit does not win twice


class Entrant(NamedTuple):
    label: str
    model: str
    fixed: dict[str, Any]

    def __repr__(self) -> str:
        return self.label

    @property
    def protocol(self) -> str:
        return "mactp" if self.model in ("mactp", *PLANS["mactp"].baselines) else "eagru"


ENTRANTS = [
    Entrant("mactp-without-pointer", "mactp", {"pointer": False, "pointer_alone": 0}),
    *(Entrant(name, name, {}) for name in MODELS if name not in ("ranker", *COUNTING)),
]


def search(plan: TrialPlan, job: tuple[Entrant, str]) -> list[dict[str, Any]]:
    """The defaults that the search began with, then its finalists, rounded as they would be written."""
    entrant, data_set = job
    (folder := plan.work / "studies").mkdir(parents=True, exist_ok=True)
    study = nextplace.tune(
        load(plan.data, data_set),
        entrant.model,
        time_known="target time" in MODELS[entrant.model].uses,
        settings=plan.settings_of(entrant.model) | entrant.fixed,
        minutes=math.inf,
        trials=plan.trials,
        study=folder / f"{entrant.label}-{data_set}.json",
        device=plan.device,
    )
    best = sorted((trial for trial in study.trials if trial.score), key=lambda trial: -trial.score)
    return [study.trials[0].settings, *(_rounded(t.settings) for t in best[:FINALISTS] if t.number)]


class Check(NamedTuple):
    entrant: Entrant
    data_set: str
    protocol: str
    finalists: list[dict[str, Any]]

    def __repr__(self) -> str:
        return f"{self.entrant} on {self.data_set}, {self.protocol}"


def checks_of(entrant: Entrant, searches: list[list[dict[str, Any]]]) -> list[Check]:
    found = [settings for search in searches for settings in search]
    finalists = [settings for at, settings in enumerate(found) if settings not in found[:at]]
    logs = [*((name, entrant.protocol) for name in CHECKED), *((name, "chronological") for name in SEARCHED)]
    return [Check(entrant, name, protocol, finalists) for name, protocol in logs]


def check(plan: TrialPlan, job: Check) -> list[float]:
    """The validation MRR of each finalist."""
    entrant, scores = job.entrant, []
    time_known = job.protocol != "mactp" and "target time" in MODELS[entrant.model].uses
    split = make_split(
        load(plan.data, job.data_set), job.protocol, {}, validation=True, time_known=time_known
    )
    for settings in job.finalists:
        model = create(entrant.model, plan.settings_of(entrant.model) | entrant.fixed | settings)
        kept = f"checks/{entrant.label}-{digest(split.fingerprint, model.settings.model_dump_json())[:16]}"
        if not (plan.work / kept).exists():
            ranks = backtest(model, split, split.training(CHECK_SEED, plan.device)).rank
            plan.write(kept, json.dumps(means(ranks)))
        scores.append(json.loads((plan.work / kept).read_text())["mrr"])
    return scores


def choose(plan: TrialPlan) -> None:
    entrants = [entrant for entrant in ENTRANTS if plan.wants(entrant.model)]
    searches = iter(plan.each(search, [(entrant, name) for entrant in entrants for name in SEARCHED]))
    checks = [checks_of(entrant, [next(searches) for _ in SEARCHED]) for entrant in entrants]
    checked = iter(plan.each(check, [job for jobs in checks for job in jobs]))
    chosen = {}
    for entrant, jobs in zip(entrants, checks, strict=True):
        finalists, scores = jobs[0].finalists, list(zip(*(next(checked) for _ in jobs), strict=True))
        overall = [geometric_mean(max(score, 1e-6) for score in each) for each in scores]
        best = overall.index(max(overall))
        chosen[entrant.label] = {
            "settings": finalists[best],
            "gain": overall[best] / overall[0],
            "finalists": list(zip(finalists, scores, strict=True)),
        }
    plan.write("chosen.json", json.dumps(chosen, indent=1) + "\n")


def to_adopt(plan: TrialPlan) -> list[str]:
    """A line for each model whose defaults are not the chosen settings."""
    path, lines = plan.work / "chosen.json", []
    chosen = json.loads(path.read_text()) if path.exists() else {}
    for entrant in (each for each in ENTRANTS if plan.wants(each.model)):
        if entrant.label not in chosen:
            raise SystemExit(f"No settings have been chosen for {entrant.label}. Run the stage tune first.")
        defaults, found = create(entrant.model, entrant.fixed).settings.model_dump(), chosen[entrant.label]
        if any(value != defaults[key] for key, value in found["settings"].items()):
            settings = " ".join(f"{key}={value}" for key, value in found["settings"].items())
            lines.append(f"{entrant.label} ({found['gain']:.3f} times the validation MRR): {settings}")
    return lines


def _rounded(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: float(f"{v:.2g}") if isinstance(v, float) else v for key, v in settings.items()}
