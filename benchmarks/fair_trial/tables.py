"""The tables of docs/papers.md and docs/results.md."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import nextplace
from benchmarks import results
from benchmarks.common.public_sets import NEW_YORK, load
from benchmarks.fair_trial.plan import TrialPlan
from nextplace.data.digest import digest
from nextplace.experiments.papers.plans import PLANS
from nextplace.experiments.papers.result import Reproduction
from nextplace.models import MODELS, create

LA, HOUSTON, SOCIAL = "gowalla-la", "gowalla-houston", "gowalla-social"
UNFILTERED, NO_POINTER, AS_PUBLISHED = (
    {"min_place_visits": 1},
    {"mactp.pointer": False},
    {"mactp.preset": "paper"},
)


class Document(NamedTuple):
    """One call of `reproduce`."""

    name: str
    paper: str
    data_sets: Sequence[str]
    only: Sequence[str]
    settings: Mapping[str, Any] = {}
    models: Sequence[str] = ()

    def __repr__(self) -> str:
        return f"{self.name} on {', '.join(self.data_sets)}"


DOCUMENTS = {
    "paper-preset": [
        Document("mactp-preset", "mactp", (LA, HOUSTON), ["comparison"], AS_PUBLISHED, ["mactp", "markov"])
    ],
    "papers": [
        Document("eagru", "eagru", (NEW_YORK, SOCIAL), ["comparison", "ablation"]),
        Document("mactp", "mactp", (NEW_YORK, LA, HOUSTON), ["comparison"]),
        Document("eagru-brightkite", "eagru", ("brightkite",), ["comparison"]),
        Document("mactp-unfiltered", "mactp", (LA, HOUSTON), ["comparison"], UNFILTERED),
        Document("mactp-sweeps", "mactp", (NEW_YORK,), ["sweeps"]),
    ],
    "social": [
        Document(
            "social", "mactp", ("foursquare-kualalumpur", "foursquare-jakarta", SOCIAL, LA), ["ablation"]
        ),
        Document("social-without-pointer", "mactp", (SOCIAL, LA), ["ablation"], NO_POINTER),
    ],
}


def reproduce(plan: TrialPlan, document: Document) -> Reproduction:
    planned = list(
        dict.fromkeys(row.model for row in PLANS[document.paper].rows if row.experiment in document.only)
    )
    models = [name for name in document.models or planned if plan.wants(name)]
    given = {f"{name}.{key}": value for name in models for key, value in plan.settings_of(name).items()}
    result = nextplace.reproduce(
        document.paper,
        {name: load(plan.data, name) for name in document.data_sets},
        folder=plan.work / "cells",
        only=document.only,
        models=models,
        settings={**given, **document.settings},
        seeds=plan.seeds,
        device=plan.device,
    )
    if result.failures:
        raise nextplace.NextplaceError(" ".join(result.failures))
    return result


def fill(plan: TrialPlan, document: Document) -> None:
    reproduce(plan, document)


def write(plan: TrialPlan, document: Document) -> None:
    result = reproduce(plan, document)
    result.files = {name: f"{name}.csv.gz" for name in document.data_sets}
    plan.write(f"{document.name}.md", result.to_markdown())


def write_documents(plan: TrialPlan, stage: str) -> None:
    """Each data set is a job, and a document is then made from the fits that those kept."""
    documents = [document for document in DOCUMENTS[stage] if plan.wants(document.paper)]
    plan.each(fill, [each._replace(data_sets=(name,)) for each in documents for name in each.data_sets])
    plan.each(write, documents)


def measure(plan: TrialPlan, job: tuple[str, str]) -> None:
    plan.write(_cell(*job), json.dumps(results.measure(plan.data, *job)))


def write_results(plan: TrialPlan) -> None:
    jobs = [(data_set, name) for data_set in results.PROTOCOLS for name in filter(plan.wants, MODELS)]
    jobs = [job for job in jobs if job != results.IN_ANOTHER_TABLE]
    plan.each(measure, [job for job in jobs if not (plan.work / _cell(*job)).exists()])
    kept: dict[str, dict[str, Any]] = {}
    for data_set, name in jobs:
        kept.setdefault(data_set, {})[name] = json.loads((plan.work / _cell(data_set, name)).read_text())
    plan.write("results.json", json.dumps(kept, indent=1) + "\n")
    plan.write(
        "results.md", "\n".join(f"## {name}\n\n{results.table(cells)}" for name, cells in kept.items())
    )


def _cell(data_set: str, name: str) -> str:
    return f"results/{name}-{data_set}-{digest(create(name).settings.model_dump_json())[:16]}.json"
