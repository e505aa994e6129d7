"""What the experiments found on one data set."""

from dataclasses import dataclass, field
from typing import NamedTuple

from nextplace.experiments.papers.fits import FitRanks
from nextplace.experiments.papers.plans import PlannedRow
from nextplace.experiments.papers.published import PublishedFigures
from nextplace.models.metrics import scores
from nextplace.util.arrays import Ints

SWEEP_CUTOFFS = (10, 20, 30, 40, 50)


class Finding(NamedTuple):
    row: PlannedRow
    answers: FitRanks | None  # None where the fit failed, or the protocol left no case


@dataclass
class DataSet:
    name: str
    published: PublishedFigures | None
    statistics: dict[str, int]  # after the protocol's filters
    user: Ints  # of each case
    notes: list[str]
    findings: list[Finding] = field(default_factory=list)

    def of(self, experiment: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.row.experiment == experiment]

    def finished(self, experiment: str) -> dict[str, FitRanks]:
        return {row.label: answers for row, answers in self.of(experiment) if answers}

    def sweep(self, setting: str, model: str) -> dict[int, FitRanks | None]:
        rows = (finding for finding in self.findings if finding.row.model == model)
        return {row.swept[1]: answers for row, answers in rows if row.swept and row.swept[0] == setting}


def measure(rank: Ints, metric: str) -> float:
    """`acc@k` or `ndcg@k`, for any k up to the lists' length."""
    return float(scores(rank, (int(metric.partition("@")[2]),))[metric].mean())


def title(metric: str) -> str:
    return metric.replace("acc", "Acc").replace("ndcg", "NDCG")
