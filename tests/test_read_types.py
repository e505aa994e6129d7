"""What a table's types and its `end` column carry into the log."""

import io
import json
import os

import pandas as pd
import pytest
from typer.testing import CliRunner

import nextplace
from nextplace import NextplaceError
from nextplace.cli import app
from nextplace.errors import in_command
from nextplace.log import Log
from nextplace.readers import read_later

FRAME = pd.DataFrame({"user": [7, 8], "place": [1, 2], "time": "2024-05-06 09:00"})
BOTH = {"user", "place"}


@pytest.mark.parametrize(
    ("source", "options", "kinds"),
    [
        (FRAME, {}, BOTH),
        (FRAME.astype({"user": "category", "place": "UInt8"}), {}, BOTH),
        (FRAME.astype(object), {}, BOTH),
        (FRAME.to_dict("records"), {}, BOTH),
        (FRAME.to_parquet(), {}, BOTH),
        (FRAME.to_csv().encode(), {}, set()),
        (FRAME.to_json(orient="records").encode(), {}, set()),
        (FRAME.astype({"user": float}), {}, {"place"}),
        (FRAME.assign(user=[7, "8"]).to_dict("records"), {}, {"place"}),
        (FRAME.assign(user=[7, 2**63]), {}, BOTH),
        (FRAME.assign(user=[7, 2**63]).to_dict("records"), {}, BOTH),
        ([FRAME, FRAME.assign(place="x")], {}, {"user"}),
        (FRAME, {"friends": [(7, 9)], "places": [{"place": 3}]}, BOTH),
        (FRAME, {"friends": [(7, "x")]}, {"place"}),
        (FRAME, {"places": [{"place": "3"}]}, {"user"}),
        (FRAME.drop(columns="place").assign(lat=50.1, lon=8.6), {}, {"user"}),
        (FRAME, {"columns": {"user": ""}}, {"place"}),
    ],
    ids=range(17),
)
def test_ids_are_integers_if_all_came_in_integer_columns(source, options, kinds):
    source = io.BytesIO(source) if isinstance(source, bytes) else source
    assert nextplace.read(source, **options).integer_ids == kinds


def test_later_rows_say_so_too():
    log = Log(nextplace.read(FRAME))
    assert read_later(FRAME.assign(user="x"), log).integer_ids == {"place"}
    assert read_later([], log).integer_ids == BOTH


@pytest.mark.parametrize(
    ("row", "options", "seconds"),
    [
        ({"time": "2024-05-06 09:00", "end": "2024-05-06 10:30"}, {}, 5400),
        ({"time": "2024-05-06 09:00", "end": "2024-05-06 10:30"}, {"timezone": "Asia/Tokyo"}, 5400),
        ({"time": "2024-05-06 09:00", "finished_at": "2024-05-06T08:00Z"}, {}, 3600),
        ({"utc_time": "2024-05-06 09:00", "end": "2024-05-06 10:00"}, {}, 3600),
        ({"time": "2024-03-31 00:00", "end": "2024-03-31 08:00"}, {}, 7 * 3600),
        ({"date": "2024-05-06", "time": "09:00", "end_time": "09:45"}, {}, 2700),
        ({"time": "04/30/2024 23:00", "end": "05/01/2024 01:00"}, {}, 7200),
        ({"time": "2024-05-06 09:00", "end": "2024-05-06 08:00"}, {}, -1),
        ({"time": "2024-05-06 09:00", "end": "still there"}, {}, -1),
        ({"time": "2024-05-06 09:00", "end": None}, {}, -1),
    ],
)
def test_an_end_gives_the_duration(row, options, seconds):
    stay = pd.DataFrame([{"user": "u", "place": "p", "lat": 50.1, "lon": 8.6} | row])
    assert nextplace.read([stay, FRAME.assign(time="2025-01-01 09:00")], **options).duration.tolist() == [
        seconds,
        -1,
        -1,
    ]


def test_the_command_is_told_its_flags():
    token = in_command.set(True)
    try:
        with pytest.raises(NextplaceError, match="--column user=NAME, or pass --column user= if"):
            nextplace.read(FRAME.drop(columns="user"))
    finally:
        in_command.reset(token)


def test_a_file_name_that_is_not_utf8_is_harmless(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    try:
        folder.mkdir()
    except OSError:
        pytest.skip("This file system takes only UTF-8 names.")
    with pytest.raises(NextplaceError, match=r"caf\\udce9"):
        nextplace.read(folder)
    FRAME.to_csv(folder / os.fsdecode(b"\xff.csv"))
    facts = json.loads(CliRunner().invoke(app, ["inspect", str(folder), "--json"]).stdout)
    assert facts["files"][0]["source"].endswith("\\udcff.csv")
