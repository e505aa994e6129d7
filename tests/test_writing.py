"""Writing tables, and the `inspect` command that writes the cleaned log."""

import csv
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import nextplace
from nextplace import NextplaceError
from nextplace.cli import app
from nextplace.readers import as_id
from nextplace.util.writing import write_table

VISITS = """Kunde;place;time;lat;lon;name\x1b[2J
007;=1+1;01/02/2024 09:00;35,68;139,76;x
007;=1+1;01/02/2024 10:00;35,68;139,76;x
007;-5;01/02/2024 11:00;35,69;139,77;x
007;=1+1;01/02/2024 12:00;35,68;139,76;x
"""


def test_no_cell_can_run_as_a_formula(tmp_path):
    risky, plain = (
        ["=1+1", "+A1", "-2+3", "@SUM(1)", "\t=1", "'=1"],
        ["-5", "-1.5", "007", "a-b", "'tis", 'a,"b"'],
    )
    write_table(pd.DataFrame({"=id": risky + plain, "lon": -73.5}), tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="") as file:
        cells, numbers = zip(*csv.reader(file), strict=True)
    assert list(cells) == ["'" + text for text in ["=id", *risky]] + plain
    assert set(numbers[1:]) == {"-73.5"}


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text("'=-+@\",;\t\n 1aé").map(as_id).filter(bool), min_size=1, max_size=4, unique=True))
def test_any_log_reads_back_as_it_was_written(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "log.csv"
    rows = [
        {"user": t, "place": t, "name": t, "time": 1_700_000_000, "lat": 1 / 3, "lon": -50} for t in texts
    ]
    frame = nextplace.read(rows).to_frame()
    write_table(frame, path)
    pd.testing.assert_frame_equal(nextplace.read(path).to_frame(), frame, check_exact=True)


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
def test_writing_is_private_and_all_or_nothing(tmp_path, name):
    def failing():
        yield pd.DataFrame({"a": [9]})
        raise OSError("disk full")

    path = tmp_path / name
    write_table(iter([pd.DataFrame({"a": [1]}), pd.DataFrame({"a": [2]})]), path)
    with pytest.raises(OSError, match="disk full"):
        write_table(failing(), path)
    assert (pd.read_parquet if "parquet" in name else pd.read_csv)(path).a.tolist() == [1, 2]
    assert (path.stat().st_mode & 0o777, list(tmp_path.iterdir())) == (0o600, [path])


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "End its name"), ("no/a.csv", "does not exist")])
def test_a_bad_path_is_named(tmp_path, name, message):
    with pytest.raises(NextplaceError, match=message):
        write_table(pd.DataFrame({"a": [1]}), tmp_path / name)


def test_the_inspect_command(tmp_path):
    source, clean = tmp_path / "visits.csv", tmp_path / "clean.csv"
    source.write_text(VISITS)

    def run(*more):
        arguments = ["inspect", source, "--column", "user=Kunde", "--day-first", *more]
        return CliRunner().invoke(app, list(map(str, arguments)))

    facts = json.loads(run("--json", "-o", clean).stdout)
    assert (facts["checkins"], facts["revisit_share"], facts["repeat_share"]) == (4, 0.5, 0.25)
    assert facts["first"] == "2024-02-01T00:00:00Z"
    assert clean.read_text().splitlines()[3] == "007,-5,2024-02-01T02:00:00Z,35.69,139.77,540"
    text = run("--column", "name=name 2J").stdout
    assert "local clock times" in text
    assert "name=name\\x1b[2J" in text
    assert json.loads(run("--json", "--box", "35.685,139,36,140").stdout)["checkins"] == 1
    assert "would replace" in str(run("-o", source).exception)
    assert source.read_text() == VISITS
