"""An evaluation's summary in words and tables, for the terminal, the notebook and the report."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

import pandas as pd

from nextplace.evaluation.intervals import LEAST_USERS
from nextplace.evaluation.summary import FAVOURITES, VS_COUNTING, VS_FAVOURITES
from nextplace.models import COUNTING
from nextplace.util.tables import as_text
from nextplace.util.terminal import printable

Summary = dict[str, Any]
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

USES = {
    "chronological": "a question asked straight after a check-in",
    "anytime": "a question asked hours or days later, as by predict, the service and the map",
}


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
        standing = "pretraining may have seen these cases"
    elif summary["users"] < LEAST_USERS:
        standing = "too few users to judge"
    elif all(gap["interval"][0] > 0 for gap in gaps.values()):
        standing = "ahead of counting"
    elif all(gap["interval"][1] < 0 for gap in gaps.values()):
        standing = "behind counting"
    else:
        standing = "not clearly ahead of counting"
    return f"{name} has {figures}: {standing}.{_moves(result, summary['cases'])}"


def comparison(summary: Summary) -> pd.DataFrame:
    room = " " * len(" ± 0.0000") * (_most_seeds(summary) > 1)  # keeps the means in line
    marked = any(result["seen_in_pretraining"] for result in summary["results"].values())

    def row(result: Summary) -> dict[str, str]:
        spread = {metric: f" ± {std:.4f}" for metric, std in (result["std"] or {}).items()}
        return {
            **{label: f"{result[metric]:.4f}{spread.get(metric, room)}" for metric, label in LABELS.items()},
            "calib. error": _figure(result["calibration_error"], ".3f"),
            "fit s": _figure(result["fit_seconds"], ",.1f"),
            "queries/s": _figure(result["queries_per_second"], ",.0f"),
            **({"pretraining": "overlaps" if result["seen_in_pretraining"] else "-"} if marked else {}),
        }

    return _by_model({name: row(result) for name, result in summary["results"].items()})


def leads(summary: Summary) -> pd.DataFrame:
    """Differences from the best counting model, which each column names."""
    return _by_model(
        {
            name: {
                f"{LABELS[metric]} over {gap['model']}": _gap(gap)
                for metric, gap in result[VS_COUNTING].items()
                if metric in HEADLINES
            }
            for name, result in summary["results"].items()
            if name not in COUNTING
        }
    )


def differences(summary: Summary) -> pd.DataFrame:
    return _by_model(
        {
            name: {LABELS[metric]: _gap(result[VS_FAVOURITES][metric]) for metric in HEADLINES}
            for name, result in summary["results"].items()
            if name != FAVOURITES and result[VS_FAVOURITES]
        }
    )


def silences(summary: Summary) -> pd.DataFrame:
    def cell(band: Summary) -> str:
        return f"{band['mrr']:.3f} / {_figure(band['top_probability'], '.3f')} / {band['acc@1']:.3f}"

    return _by_model(
        {
            name: {
                f"{silence} ({band['cases']:,})": cell(band) for silence, band in result["silences"].items()
            }
            for name, result in summary["results"].items()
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
    def block(lines: Sequence[str], table: pd.DataFrame | None) -> str:
        return "\n".join([*map(printable, lines), *([] if table is None else [as_text(table)])])

    return "\n\n".join(block(*each) for each in _blocks(summary))


def html(summary: Summary) -> str:
    """A fragment that takes the style of the notebook around it."""

    def block(lines: Sequence[str], table: pd.DataFrame | None) -> str:
        words = "<br>".join(escape(line) for line in lines)
        if table is None:
            return f"<p>{words}</p>"
        return f"<p><b>{words}</b></p>{table.reset_index().to_html(index=False, border=0)}"

    return f"<div>{''.join(block(*each) for each in _blocks(summary))}</div>"


def _blocks(summary: Summary) -> Iterator[tuple[list[str], pd.DataFrame | None]]:
    """Paragraphs, and tables under their titles. The upshot comes last, to stay in view in a terminal."""
    yield _preamble(summary), None
    yield from _tables(summary, in_full=True)
    if beside := summary["anytime"]:
        notes = (f"Note: {note}" for note in beside["notes"] if note not in summary["notes"])
        yield [task(beside), *notes], None
        yield from _tables(beside, in_full=False)
    yield [line for each in protocols(summary) for line in (use(each), verdict(each)) if line], None
    if summary["failures"]:
        yield _failures(summary), None


def _preamble(summary: Summary) -> list[str]:
    return [
        task(summary),
        "Check-ins: {train:,} to train, {validation:,} to validate, {test:,} to test.".format(
            **summary["checkins"]
        ),
        *(f"Removed {rows:,}: {why}." for why, rows in summary["removed"].items()),
        *(f"Note: {note}" for note in summary["notes"]),
    ]


def _tables(summary: Summary, in_full: bool) -> list[tuple[list[str], pd.DataFrame]]:
    intervals = ", with 95% intervals over users:"
    if summary["users"] < LEAST_USERS:
        intervals = f" (fewer than {LEAST_USERS} users give no interval):"
    tables = [
        (_spread(summary), comparison(summary)),
        ([f"Difference from the best counting model{intervals}"], leads(summary)),
        (["MRR / mean top probability / hit rate, by time since the last check-in:"], silences(summary)),
    ]
    if in_full:
        tables.append(([f"Difference from {FAVOURITES}{intervals}"], differences(summary)))
        tables.append((["Acc@1 / Acc@10 by what the true place is to the user:"], slices(summary)))
    return [(title, table) for title, table in tables if not table.empty]


def _gap(gap: Summary) -> str:
    interval = " [{:+.4f}, {:+.4f}]".format(*gap["interval"]) if gap["interval"] else ""
    return f"{gap['difference']:+.4f}{interval}"


def _moves(result: Summary, cases: int) -> str:
    """Where most cases stay put, the overall figures say little about the others."""
    others = [part for kind, part in result["slices"].items() if kind != "repeat"]
    moves, hits = sum(part["cases"] for part in others), sum(part["cases"] * part["acc@1"] for part in others)
    if not 0 < moves < cases / 2:
        return ""
    return f" {1 - moves / cases:.0%} of cases stay put, and it gets {hits:,.0f} of the other {moves:,}."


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
