"""What the experiments found on one data set."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean, stdev
from typing import Any, NamedTuple, Self

import numpy as np

from nextplace.evaluation.intervals import Bootstrap, Difference
from nextplace.experiments.papers.fits import FitRanks
from nextplace.experiments.papers.plans import ABLATION, Plan, PlannedRow
from nextplace.experiments.papers.published import PublishedFigures
from nextplace.models.metrics import DEPTH, scores
from nextplace.util.arrays import Bools, Ints

SWEEP_CUTOFFS = (10, 20, 30, 40, 50)
SAMPLED, ALL_PLACES = "sampled", "all places"


class Measure(NamedTuple):
    metric: str  # `mrr`, or `acc@k` or `ndcg@k` for any k up to the lists' length
    among: str = ""  # what the title says of the places ranked, where the protocol samples them

    @property
    def title(self) -> str:
        name = self.metric.upper().replace("ACC", "Acc")
        return f"{self.among}: {name}" if self.among else name

    @property
    def cutoff(self) -> int:
        return int(self.metric.partition("@")[2] or DEPTH)

    def ranks(self, fit: FitRanks) -> Ints:
        return fit.open_rank if self.among == ALL_PLACES else fit.rank

    def of(self, fit: FitRanks) -> float:
        return float(scores(self.ranks(fit), (self.cutoff,))[self.metric].mean())


class Finding(NamedTuple):
    row: PlannedRow
    settings: dict[str, Any]  # all of them, as fitted
    fits: list[FitRanks]  # by seed, less those that failed or that the protocol left no case for

    def mean(self, measure: Measure) -> float | None:
        return fmean(map(measure.of, self.fits)) if self.fits else None

    def spread(self, measure: Measure) -> float | None:
        return stdev(map(measure.of, self.fits)) if len(self.fits) > 1 else None


@dataclass
class DataSet:
    name: str
    plan: Plan
    published: PublishedFigures | None
    statistics: dict[str, int]  # after the protocol's filters
    user: Ints  # of each case
    known: Ints  # by case: how many of its user's check-ins come before the test
    sampled: int  # how many other places the true one is ranked against, or 0 for all
    notes: list[str]
    findings: list[Finding] = field(default_factory=list)

    @property
    def measures(self) -> list[Measure]:
        """The paper's own come first. A sample flatters, so the figures among all places go beside it."""
        if not self.sampled:
            return [Measure(metric) for metric in dict.fromkeys([*self.plan.metrics, "acc@1", "mrr"])]
        among_all = [Measure(metric, ALL_PLACES) for metric in ("acc@1", "acc@10")]
        return [*(Measure(metric, SAMPLED) for metric in (*self.plan.metrics, "acc@1")), *among_all]

    def of(self, experiment: str) -> dict[str, Finding]:
        return {
            finding.row.label: finding for finding in self.findings if finding.row.experiment == experiment
        }

    def ablation_on(self, cases: Bools) -> Self:
        """The ablation's findings for the cases marked."""

        def cut(fit: FitRanks) -> FitRanks:
            return fit._replace(rank=fit.rank[cases], open_rank=fit.open_rank[cases])

        findings = [each._replace(fits=list(map(cut, each.fits))) for each in self.of(ABLATION).values()]
        return replace(self, user=self.user[cases], known=self.known[cases], findings=findings)

    def sweep(self, setting: str, model: str) -> dict[int, Finding]:
        return {
            swept[1]: finding
            for finding in self.findings
            if (swept := finding.row.swept) and swept[0] == setting and finding.row.model == model
        }

    @cached_property
    def ablated(self) -> dict[Measure, dict[str, Difference]]:
        """By measure, each variant's difference from the full model. NDCG@1 is left out: it equals Acc@1."""
        finished = {label: finding.fits for label, finding in self.of(ABLATION).items() if finding.fits}
        variants = [label for label in finished if label != self.plan.model and self.plan.model in finished]
        found = {}
        for measure in self.measures:
            if measure.metric != "ndcg@1":
                ranks = {
                    label: np.stack([measure.ranks(f) for f in fits]) for label, fits in finished.items()
                }
                bootstrap = Bootstrap(ranks, self.user)
                found[measure] = {
                    v: bootstrap.difference(v, self.plan.model, measure.metric) for v in variants
                }
        return found
