"""A table of texts as plain text, Markdown or LaTeX. Its index is the first column."""

import os
import re
from pathlib import Path

import pandas as pd
from rich.cells import cell_len

from nextplace.errors import NextplaceError
from nextplace.util.terminal import printable
from nextplace.util.writing import SUFFIXES

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "±": r"$\pm$"}
)


def as_text(table: pd.DataFrame) -> str:
    return "\n".join("  ".join(row).rstrip() for row in _padded(_rows(table)))


def as_markdown(table: pd.DataFrame, caption: str = "") -> str:
    head, *body = _padded([[_markdown(cell) for cell in row] for row in _rows(table)])
    rule = ["-" * cell_len(head[0]), *("-" * max(cell_len(cell) - 1, 1) + ":" for cell in head[1:])]
    lines = [f"| {' | '.join(row)} |\n" for row in (head, rule, *body)]
    return "".join(lines) + (f"\n{_markdown(printable(caption))}\n" if caption else "")


def as_latex(table: pd.DataFrame, caption: str = "") -> str:
    head, *body = (
        " & ".join(row) + r" \\"
        for row in _padded([[c.translate(_LATEX) for c in row] for row in _rows(table)])
    )
    lines = [
        r"\begin{table}",
        r"\centering",
        *([rf"\caption{{{printable(caption).translate(_LATEX)}}}"] if caption else []),
        rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}",
        *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def check_export_path(path: str | os.PathLike[str]) -> Path:
    """Refuse a path that a table cannot be exported to. Call it before long work."""
    path = Path(path)
    if not path.name.lower().endswith((".md", ".tex", *SUFFIXES)):
        raise NextplaceError(
            f"Cannot tell how to write {path}. End its name with .md, .tex, .csv or .parquet."
        )
    return path


def _rows(table: pd.DataFrame) -> list[list[str]]:
    rows = [(table.index.name or "", *table.columns), *table.itertuples()]
    return [[printable(cell) for cell in row] for row in rows]


def _padded(rows: list[list[str]]) -> list[list[str]]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return [
        [
            " " * (width - cell_len(cell)) + cell if column else cell + " " * (width - cell_len(cell))
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        for row in rows
    ]


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text)
