"""An evaluation's summary in words and tables, for the terminal, the notebook and the report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from typing import Any

import pandas as pd

from nextplace.evaluation.intervals import LEAST_USERS
from nextplace.evaluation.summary import FAVOURITES, VS_COUNTING, VS_FAVOURITES, WITHOUT_SHARED
from nextplace.models import COUNTING
from nextplace.util.tables import as_text
from nextplace.util.terminal import printable

Summary = dict[str, Any]
"""What `Evaluation.to_dict` returns."""
Block = tuple[list[str], pd.DataFrame | None]
"""A paragraph, or a table under its title."""

LABELS = {
    "acc@1": "Acc@1",
    "acc@5": "Acc@5",
    "acc@10": "Acc@10",
    "ndcg@5": "NDCG@5",
    "ndcg@10": "NDCG@10",
    "mrr": "MRR",
}
"""NDCG@1 is left out, since it equals Acc@1."""

ASIDES = {WITHOUT_SHARED: "Acc@1, shared id a miss", "calibration_error": "calib. error"}
"""Figures that are shown, where a result has them, with no spread or difference."""

HEADLINES = ("acc@1", "acc@10", "mrr")

USES = {
    "chronological": "a question asked straight after a check-in",
    "anytime": "a question asked hours or days later, as by predict, the service and the map",
}


def caption(summary: Summary) -> str:
    return " ".join([task(summary), *caveats(summary)])


def caveats(summary: Summary) -> list[str]:
    """What must be said beside the figures wherever they go."""
    failed = [f"{name} failed{_in_part(summary, name)}." for name in summary["failures"]]
    return [*spread(summary), *summary["notes"], *failed]


def task(summary: Summary) -> str:
    return (
        f"Protocol {summary['protocol']}, target's time {'known' if summary['time_known'] else 'unknown'}"
        f"{', new places only' if summary['new_only'] else ''}: {counted(summary['cases'], 'case')} from "
        f"{counted(summary['users'], 'user')}, fingerprint {summary['fingerprint']}."
    )


def protocols(summary: Summary) -> list[Summary]:
    """The summary itself, and that of `anytime` where it ran too."""
    return [each for each in (summary, summary["anytime"]) if each]


def use(summary: Summary) -> str:
    name = summary["protocol"]
    return f"{name} describes {USES[name]}." if name in USES else ""


def leader(summary: Summary) -> str | None:
    """The model with the best MRR: a counting one only if there is no other."""
    results = summary["results"]
    return max(results, key=lambda name: (name not in COUNTING, results[name]["mrr"]), default=None)


def verdict(summary: Summary) -> str:
    """How the leader stands against counting. It is ahead only if its top guess and its list both are."""
    if (name := leader(summary)) is None:
        return ""
    results = summary["results"]
    result = results[name]
    if name in COUNTING or not result[VS_COUNTING]:
        return f"{name} has the best MRR, {result['mrr']:.3f}."
    gaps = {metric: result[VS_COUNTING][metric] for metric in ("acc@1", "mrr")}
    figures = " and ".join(
        f"{LABELS[m]} {result[m]:.3f} ({gap['model']} {results[gap['model']][m]:.3f})"
        for m, gap in gaps.items()
    )
    if result["seen_in_pretraining"]:
        finding = "pretraining may have seen these cases"
    elif summary["users"] < LEAST_USERS:
        finding = "too few users to judge"
    else:
        finding = standing([gap["interval"] for gap in gaps.values()])
    return f"{name} has {figures}: {finding}.{_moves(result, summary['cases'])}"


def standing(gains: Sequence[Sequence[float]]) -> str:
    """What these intervals say, on which more is better."""
    if all(low > 0 for low, _ in gains):
        return "ahead of counting"
    return "behind counting" if all(high < 0 for _, high in gains) else "not clearly ahead of counting"


def comparison(summary: Summary, labels: Mapping[str, str] = LABELS) -> pd.DataFrame:
    room = " " * len(" ± 0.0000") * (_most_seeds(summary) > 1)  # keeps the means in line
    marked = any(result["seen_in_pretraining"] for result in summary["results"].values())

    def row(result: Summary) -> dict[str, str]:
        std = {metric: f" ± {value:.4f}" for metric, value in (result["std"] or {}).items()}
        return {
            **{
                label: figure(result[metric], ".4f") + std.get(metric, room)
                for metric, label in labels.items()
            },
            **{ASIDES[key]: figure(result[key], ".3f") for key in ASIDES if key in result.keys() - labels},
            "fit s": figure(result["fit_seconds"], ",.1f"),
            "queries/s": figure(result["queries_per_second"], ",.0f"),
            **({"pretraining": "overlaps" if result["seen_in_pretraining"] else "-"} if marked else {}),
        }

    return by_model({name: row(result) for name, result in summary["results"].items()})


def leads(summary: Summary) -> pd.DataFrame:
    """Differences from the best counting model, which each column names."""
    return by_model(
        {
            name: {
                f"{LABELS[metric]} over {gap['model']}": gap_text(gap)
                for metric, gap in result[VS_COUNTING].items()
                if metric in HEADLINES
            }
            for name, result in summary["results"].items()
            if name not in COUNTING
        }
    )


def differences(summary: Summary) -> pd.DataFrame:
    return by_model(
        {
            name: {LABELS[metric]: gap_text(result[VS_FAVOURITES][metric]) for metric in HEADLINES}
            for name, result in summary["results"].items()
            if name != FAVOURITES and result[VS_FAVOURITES]
        }
    )


def silences(summary: Summary) -> pd.DataFrame:
    def cell(band: Summary) -> str:
        return f"{band['mrr']:.3f} / {figure(band['top_probability'], '.3f')} / {band['acc@1']:.3f}"

    return by_model(
        {
            name: {
                f"{silence} ({band['cases']:,})": cell(band) for silence, band in result["silences"].items()
            }
            for name, result in summary["results"].items()
        }
    )


def slices(summary: Summary) -> pd.DataFrame:
    return by_model(
        {
            name: {
                f"{kind} ({part['cases']:,})": f"{part['acc@1']:.3f} / {part['acc@10']:.3f}"
                for kind, part in result["slices"].items()
            }
            for name, result in summary["results"].items()
        }
    )


def text(parts: Iterable[Block]) -> str:
    def block(lines: Sequence[str], table: pd.DataFrame | None) -> str:
        return "\n".join([*map(printable, lines), *([] if table is None else [as_text(table)])])

    return "\n\n".join(block(*each) for each in parts)


def html(parts: Iterable[Block]) -> str:
    """A fragment that takes the style of the notebook around it."""

    def block(lines: Sequence[str], table: pd.DataFrame | None) -> str:
        words = "<br>".join(escape(line) for line in lines)
        if table is None:
            return f"<p>{words}</p>"
        return f"<p><b>{words}</b></p>{table.reset_index().to_html(index=False, border=0)}"

    return f"<div>{''.join(block(*each) for each in parts)}</div>"


def blocks(summary: Summary) -> Iterator[Block]:
    """The upshot comes last, to stay in view in a terminal."""
    yield [task(summary), *preamble(summary)], None
    yield from _tables(summary, in_full=True)
    if beside := summary["anytime"]:
        notes = (f"Note: {note}" for note in beside["notes"] if note not in summary["notes"])
        yield [task(beside), *notes], None
        yield from _tables(beside, in_full=False)
    yield [line for each in protocols(summary) for line in (use(each), verdict(each)) if line], None
    if summary["failures"]:
        yield failures(summary), None


def preamble(summary: Summary) -> list[str]:
    return [
        "Check-ins: {train:,} to train, {validation:,} to validate, {test:,} to test.".format(
            **summary["checkins"]
        ),
        *(f"Removed {rows:,}: {why}." for why, rows in summary["removed"].items()),
        *(f"Note: {note}" for note in summary["notes"]),
    ]


def over(summary: Summary, units: str) -> str:
    """How the title of a table of differences ends."""
    if summary[units] < LEAST_USERS:
        return f" (fewer than {LEAST_USERS} {units} give no interval):"
    return f", with 95% intervals over {units}:"


def _tables(summary: Summary, in_full: bool) -> list[tuple[list[str], pd.DataFrame]]:
    intervals = over(summary, "users")
    tables = [
        (spread(summary), comparison(summary)),
        ([f"Difference from the best counting model{intervals}"], leads(summary)),
        (["MRR / mean top probability / hit rate, by time since the last check-in:"], silences(summary)),
    ]
    if in_full:
        tables.append(([f"Difference from {FAVOURITES}{intervals}"], differences(summary)))
        tables.append((["Acc@1 / Acc@10 by what the true place is to the user:"], slices(summary)))
    return [(title, table) for title, table in tables if not table.empty]


def gap_text(gap: Summary) -> str:
    interval = " [{:+.4f}, {:+.4f}]".format(*gap["interval"]) if gap["interval"] else ""
    return f"{gap['difference']:+.4f}{interval}"


def _moves(result: Summary, cases: int) -> str:
    """Where most cases stay put, the overall figures say little about the others."""
    others = [part for kind, part in result["slices"].items() if kind != "repeat"]
    moves, hits = sum(part["cases"] for part in others), sum(part["cases"] * part["acc@1"] for part in others)
    if not 0 < moves < cases / 2:
        return ""
    return f" {1 - moves / cases:.0%} of cases stay put, and it gets {hits:,.0f} of the other {moves:,}."


def spread(summary: Summary) -> list[str]:
    seeds = _most_seeds(summary)
    return [f"Mean ± standard deviation over {seeds} seeds."] if seeds > 1 else []


def failures(summary: Summary) -> list[str]:
    return [f"FAILED: {name}{_in_part(summary, name)}. {why}" for name, why in summary["failures"].items()]


def _in_part(summary: Summary, name: str) -> str:
    if name not in summary["results"]:
        return ""
    return f" with some seeds; its figures are from {counted(summary['results'][name]['seeds'], 'seed')}"


def _most_seeds(summary: Summary) -> int:
    return max((int(result["seeds"]) for result in summary["results"].values()), default=0)


def by_model(rows: dict[str, dict[str, str]]) -> pd.DataFrame:
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


def figure(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
