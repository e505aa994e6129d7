"""Tables for people to read: as plain text, Markdown or LaTeX."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd
from tabulate import TableFormat, simple_separated_format, tabulate

from nextplace.errors import NextplaceError
from nextplace.util.terminal import printable
from nextplace.util.writing import SUFFIXES

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "±": r"$\pm$"}
)


def aligned(table: pd.DataFrame, formats: Mapping[str, str]) -> str:
    """A table of values as plain text, without its index. A missing value is blank.

    The columns named in `formats` go to the right, and the others to the left.

    >>> print(aligned(pd.DataFrame({"place": ["007", None], "share": [0.25, 1]}), {"share": "{:.0%}"}))
    place  share
    007      25%
            100%
    """
    columns = [
        [printable(name), *("" if pd.isna(each) else printable(form.format(each)) for each in values)]
        for name, values in table.items()
        for form in [formats.get(str(name), "{}")]
    ]
    return _laid_out(list(zip(*columns, strict=True)), [name in formats for name in table], "plain")


def as_text(table: pd.DataFrame) -> str:
    """A table of texts whose index is the first column, as for the next two."""
    return _laid_out(_rows(table, str), _figures(table), "plain")


def as_markdown(table: pd.DataFrame, caption: str = "") -> str:
    head, *body = _rows(table, markdown_text)
    text = _laid_out(body, _figures(table), "pipe", head)
    return f"{text}\n" + (f"\n{markdown_text(printable(caption))}\n" if caption else "")


def as_latex(table: pd.DataFrame, caption: str = "") -> str:
    # tabulate's own LaTeX leaves |, [ and * as they are, and each of them can change a table.
    text = _laid_out(_rows(table, _latex), _figures(table), simple_separated_format(" & "))
    head, *body = (line + r" \\" for line in text.splitlines())
    lines = [
        r"\begin{table}",
        r"\centering",
        *([rf"\caption{{{_latex(printable(caption))}}}"] if caption else []),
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


def _rows(table: pd.DataFrame, escaped: Callable[[str], str]) -> list[list[str]]:
    rows = [(table.index.name or "", *table.columns), *table.itertuples()]
    return [[escaped(printable(cell)) for cell in row] for row in rows]


def _figures(table: pd.DataFrame) -> list[bool]:
    return [False] + [True] * len(table.columns)


def _laid_out(
    rows: Sequence[Sequence[str]],
    to_right: Sequence[bool],
    style: str | TableFormat,
    head: Sequence[str] = (),
) -> str:
    """Every cell stays as it is written, even one that looks like a number or ends in spaces."""
    sides = ["right" if right else "left" for right in to_right]
    return tabulate(rows, head, style, colalign=sides, disable_numparse=True, preserve_whitespace=True)


def _latex(text: str) -> str:
    return text.translate(_LATEX)


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text)
