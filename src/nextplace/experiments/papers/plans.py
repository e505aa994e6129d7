"""Which fits each paper's experiments need."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from nextplace.errors import NextplaceError
from nextplace.experiments.papers import published

COMPARISON, ABLATION, SWEEPS = "comparison", "ablation", "sweeps"
SWEPT = {"hour_gap": (36, 48, 60, 72), "min_len": (2, 4, 6, 8, 10)}


class Row(NamedTuple):
    experiment: str
    label: str
    model: str
    settings: Mapping[str, Any] = {}
    swept: tuple[str, int] | None = None  # a setting of the protocol, and its value
    needs_friends: bool = False


class Plan(NamedTuple):
    model: str  # also the protocol's name
    title: str
    baselines: tuple[str, ...]
    metrics: tuple[str, ...]
    published: tuple[published.Published, ...]
    variants: tuple[Row, ...]

    @property
    def rows(self) -> list[Row]:
        """The comparison comes first, and within an ablation the full model does."""
        compared = (*self.baselines, self.model, "favourites", "ranker")
        return [*(Row(COMPARISON, name, name) for name in compared), *self.variants]


_GATES = ("timestamp_gate", "distance_gate", "interval_gate")

PLANS = {
    "mactp": Plan(
        "mactp",
        "MACTP",
        ("markov", "rnn-short", "rnn-long", "deepmove", "plspl"),
        published.MACTP_METRICS,
        published.MACTP,
        (
            Row(COMPARISON, "mactp without pointer", "mactp", {"pointer": False}),
            Row(ABLATION, "mactp", "mactp", needs_friends=True),
            Row(ABLATION, "without social", "mactp", {"social": False}, needs_friends=True),
            *(
                Row(SWEEPS, model, model, swept=(setting, value))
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
            Row(COMPARISON, "eagru as published", "eagru", {"preset": "paper"}),
            Row(ABLATION, "eagru", "eagru"),
            *(Row(ABLATION, f"without {gate}", "eagru", {gate: False}) for gate in _GATES),
            Row(ABLATION, "without any gate", "eagru", dict.fromkeys(_GATES, False)),
            Row(ABLATION, "one merged gate", "eagru", {"merged_context": True}),
        ),
    ),
}


def plan_for(paper: str) -> Plan:
    if paper not in PLANS:
        raise NextplaceError(f"There is no paper {paper!r}. Choose from: {', '.join(PLANS)}.")
    return PLANS[paper]
