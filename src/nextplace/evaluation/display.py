"""An evaluation's summary in words and tables, for the terminal, the notebook and the report."""

from collections.abc import Mapping
from html import escape
from typing import Any

import pandas as pd

from nextplace.evaluation.summary import VERSUS, YARDSTICK
from nextplace.util.tables import as_text
from nextplace.util.terminal import printable

Summary = Mapping[str, Any]
"""What `Evaluation.to_dict` returns."""

LABELS = {
    "acc@1": "Acc@1",
    "acc@5": "Acc@5",
    "acc@10": "Acc@10",
    "ndcg@5": "NDCG@5",
    "ndcg@10": "NDCG@10",
    "mrr": "MRR",
}
"""NDCG@1 is left out, since it equals Acc@1."""

HEADLINES = ("acc@1", "acc@10", "mrr")


def caption(summary: Summary) -> str:
    """What must be said beside the figures wherever they go."""
    failed = [f"{name} failed{_in_part(summary, name)}." for name in summary["failures"]]
    return " ".join([task(summary), *_spread(summary), *summary["notes"], *failed])


def task(summary: Summary) -> str:
    return (
        f"Protocol {summary['protocol']}, target's time {'known' if summary['time_known'] else 'unknown'}"
        f"{', new places only' if summary['new_only'] else ''}: {_count(summary['cases'], 'case')} from "
        f"{_count(summary['users'], 'user')}, fingerprint {summary['fingerprint']}."
    )


def comparison(summary: Summary) -> pd.DataFrame:
    room = " " * len(" ± 0.0000") * (_most_seeds(summary) > 1)  # keeps the means in line

    def row(result: Summary) -> dict[str, str]:
        spread = {metric: f" ± {std:.4f}" for metric, std in (result["std"] or {}).items()}
        return {
            **{label: f"{result[metric]:.4f}{spread.get(metric, room)}" for metric, label in LABELS.items()},
            "calib. error": _figure(result["calibration_error"], ".3f"),
            "fit s": _figure(result["fit_seconds"], ",.1f"),
            "queries/s": _figure(result["queries_per_second"], ",.0f"),
        }

    return _by_model({name: row(result) for name, result in summary["results"].items()})


def differences(summary: Summary) -> pd.DataFrame:
    def cell(difference: float, interval: list[float] | None) -> str:
        return f"{difference:+.4f}" + (" [{:+.4f}, {:+.4f}]".format(*interval) if interval else "")

    return _by_model(
        {
            name: {LABELS[metric]: cell(**result[VERSUS][metric]) for metric in HEADLINES}
            for name, result in summary["results"].items()
            if name != YARDSTICK and result[VERSUS]
        }
    )


def slices(summary: Summary) -> pd.DataFrame:
    return _by_model(
        {
            name: {
                f"{kind} ({part['cases']:,})": f"{part['acc@1']:.3f} / {part['acc@10']:.3f}"
                for kind, part in result["slices"].items()
            }
            for name, result in summary["results"].items()
        }
    )


def text(summary: Summary) -> str:
    lines = "\n".join(map(printable, _preamble(summary)))
    tables = [f"{title}\n{as_text(table)}".lstrip() for title, table in _sections(summary)]
    return "\n\n".join(filter(None, [lines, *tables, "\n".join(map(printable, _failures(summary)))]))


def html(summary: Summary) -> str:
    """A fragment that takes the style of the notebook around it."""
    parts = [f"<p>{'<br>'.join(map(escape, _preamble(summary)))}</p>"]
    for title, table in _sections(summary):
        parts.append(f"<p><b>{escape(title)}</b></p>{table.reset_index().to_html(index=False, border=0)}")
    parts += [f"<p><b>{escape(line)}</b></p>" for line in _failures(summary)]
    return f"<div>{''.join(parts)}</div>"


def _preamble(summary: Summary) -> list[str]:
    return [
        task(summary),
        "Check-ins: {train:,} to train, {validation:,} to validate, {test:,} to test.".format(
            **summary["checkins"]
        ),
        *(f"Removed {rows:,}: {why}." for why, rows in summary["removed"].items()),
        *(f"Note: {note}" for note in summary["notes"]),
    ]


def _sections(summary: Summary) -> list[tuple[str, pd.DataFrame]]:
    intervals = "with 95% intervals over users" if summary["users"] > 1 else "(one user gives no interval)"
    sections = [
        ("".join(_spread(summary)), comparison(summary)),
        (f"Difference from {YARDSTICK}{',' * (summary['users'] > 1)} {intervals}:", differences(summary)),
        ("Acc@1 / Acc@10 by what the true place is to the user:", slices(summary)),
    ]
    return [(title, table) for title, table in sections if len(table)]


def _spread(summary: Summary) -> list[str]:
    seeds = _most_seeds(summary)
    return [f"Mean ± standard deviation over {seeds} seeds."] if seeds > 1 else []


def _failures(summary: Summary) -> list[str]:
    return [f"FAILED: {name}{_in_part(summary, name)}. {why}" for name, why in summary["failures"].items()]


def _in_part(summary: Summary, name: str) -> str:
    if name not in summary["results"]:
        return ""
    return f" with some seeds; its figures are from {_count(summary['results'][name]['seeds'], 'seed')}"


def _most_seeds(summary: Summary) -> int:
    return max((int(result["seeds"]) for result in summary["results"].values()), default=0)


def _by_model(rows: dict[str, dict[str, str]]) -> pd.DataFrame:
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


def _figure(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
