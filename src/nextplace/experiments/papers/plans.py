"""Which fits each paper's experiments need."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from nextplace.errors import NextplaceError
from nextplace.experiments.papers import published

COMPARISON, ABLATION, SWEEPS = "comparison", "ablation", "sweeps"
SWEPT = {"hour_gap": (36, 48, 60, 72), "min_len": (2, 4, 6, 8, 10)}

Swept = tuple[str, int]
"""A setting of the protocol, and its value."""


class PlannedRow(NamedTuple):
    experiment: str
    label: str
    model: str
    settings: Mapping[str, Any] = {}
    swept: Swept | None = None
    needs_friends: bool = False


class Plan(NamedTuple):
    model: str  # also the protocol's name
    title: str
    baselines: tuple[str, ...]
    metrics: tuple[str, ...]
    published: tuple[published.PublishedFigures, ...]
    variants: tuple[PlannedRow, ...]
    sampled: int = 0  # how many other places the published figures rank the true one against, or 0 for all

    @property
    def rows(self) -> list[PlannedRow]:
        """The comparison comes first, and within an ablation the full model does."""
        compared = (*self.baselines, self.model, "favourites", "ranker")
        return [*(PlannedRow(COMPARISON, name, name) for name in compared), *self.variants]


_CONTEXTS = {"timestamp": "timestamp_gate", "distance": "distance_gate", "interval": "interval_gate"}
_SOCIAL_VARIANTS: dict[str, dict[str, Any]] = {
    "mactp": {},
    "without social": {"social": False},
    "social table decayed": {"decay_exempt": "none"},
    "sharper attention": {"friend_sharpness": 10},
}

PLANS = {
    "mactp": Plan(
        "mactp",
        "MACTP",
        ("markov", "rnn-short", "rnn-long", "deepmove", "plspl"),
        published.MACTP_METRICS,
        published.MACTP,
        (
            PlannedRow(COMPARISON, "mactp without distance", "mactp", {"distance": False}),
            PlannedRow(COMPARISON, "mactp without pointer", "mactp", {"pointer": False}),
            *(
                PlannedRow(ABLATION, label, "mactp", settings, needs_friends=True)
                for label, settings in _SOCIAL_VARIANTS.items()
            ),
            *(
                PlannedRow(SWEEPS, model, model, swept=(setting, value))
                for setting, values in SWEPT.items()
                for value in values
                for model in ("mactp", "favourites")
            ),
        ),
    ),
    "eagru": Plan(
        "eagru",
        "GTCI-EAGRU",
        ("stgn", "arnn", "geosan", "drcf", "cara"),
        ("acc@10",),
        published.EAGRU,
        (
            PlannedRow(COMPARISON, "eagru with preset=paper", "eagru", {"preset": "paper"}),
            PlannedRow(ABLATION, "eagru", "eagru"),
            *(
                PlannedRow(ABLATION, f"without {name}", "eagru", {key: False})
                for name, key in _CONTEXTS.items()
            ),
            PlannedRow(ABLATION, "without any context", "eagru", dict.fromkeys(_CONTEXTS.values(), False)),
            PlannedRow(ABLATION, "ungated context", "eagru", {"gated": False}),
            PlannedRow(ABLATION, "one merged gate", "eagru", {"merged_context": True}),
            PlannedRow(ABLATION, "random start", "eagru", {"position_start": 0}),
        ),
        published.EAGRU_SAMPLE,
    ),
}


def plan_for(paper: str) -> Plan:
    if paper not in PLANS:
        raise NextplaceError(f"There is no paper {paper!r}. Choose from: {', '.join(PLANS)}.")
    return PLANS[paper]
