"""Which model is best, or which ones tie."""

import numpy as np

from nextplace.evaluation import Evaluation
from nextplace.evaluation.intervals import LEAST_USERS, Bootstrap
from nextplace.models.metrics import means


def standing(evaluation: Evaluation) -> str:
    """A model is best only if the interval of its lead in MRR over each other model lies above zero."""
    ranks = {name: np.stack([run.rank for run in runs]) for name, runs in evaluation.runs.items()}
    mrr = {name: round(means(rank)["mrr"], 12) for name, rank in ranks.items()}
    first, *others = sorted(mrr, key=lambda name: -mrr[name])
    bootstrap = Bootstrap(ranks, evaluation.split.checkins.user_code[evaluation.split.cases])
    leads = {name: bootstrap.difference(first, name, "mrr").interval for name in others}
    tied = [name for name, lead in leads.items() if (lead[0] <= 0 if lead else mrr[name] == mrr[first])]
    if tied:
        named = [f"{name} ({mrr[name]:.3f})" for name in (first, *tied)]
        text = f"{', '.join(named[:-1])} and {named[-1]} tie for the best MRR: any gap may be chance."
    elif all(leads.values()):
        text = f"{first} is best: its MRR, {mrr[first]:.3f}, is clearly above every other model's."
    else:
        text = f"{first} has the highest MRR, {mrr[first]:.3f}. It takes {LEAST_USERS} users to call it best."
    seen = [name for name in (first, *tied) if evaluation.seen.get(name)]
    return text + "".join(f" The pretraining of {name} may have seen these cases." for name in seen)
