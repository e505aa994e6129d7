"""Tables for people to read keep every text as it is written."""

import pandas as pd

from nextplace.util.tables import aligned, as_latex, as_markdown, as_text

TABLE = pd.DataFrame(
    {"id": ["007", "1e3"], "mean": ["0.50 ± 1", "0.10    "]}, ["東京", "a|\x1b\n"]
).rename_axis("m")


def test_text_lines_up_wide_characters_and_spells_out_control_characters():
    assert as_text(TABLE).splitlines() == [
        "m          id      mean",
        "東京      007  0.50 ± 1",
        r"a|\x1b\n  1e3  0.10",
    ]


def test_markdown_and_latex_escape_once():
    rows = [[cell.strip() for cell in line.split(" | ")] for line in as_markdown(TABLE).splitlines()]
    assert rows[2:] == [["| 東京", "007", "0.50 ± 1 |"], [r"| a\|\\x1b\\n", "1e3", "0.10     |"]]
    assert r"a\textbar{}\textbackslash{}x1b\textbackslash{}n & 1e3 &" in as_latex(TABLE)
    assert r"& 007 & 0.50 $\pm$ 1 \\" in as_latex(TABLE)


def test_a_table_with_no_rows_keeps_its_header():
    assert as_text(TABLE[:0]) == "m  id  mean"
    assert len(as_markdown(TABLE[:0]).splitlines()) == 2 and r"m & id & mean \\" in as_latex(TABLE[:0])
    assert aligned(TABLE[:0], {}) == "id  mean"


def test_values_are_formatted_and_missing_ones_are_blank():
    table = pd.DataFrame({"place": [2**60 + 1, 5], "name": ["\x01", None], "lat": [None, 1.5]})
    assert aligned(table, {"lat": "{:.2f}"}).splitlines() == [
        "place                name   lat",
        r"1152921504606846977  \x01",
        "5                          1.50",
    ]
