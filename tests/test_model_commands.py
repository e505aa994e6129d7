import io
import json
import os
import subprocess

import geopandas
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from saved import COMMAND, EARLY, LATE, LOG, csv, held, run, saved

import nextplace
from nextplace import NextplaceError
from nextplace.cli.delivery import FORMATS
from nextplace.util.tables import aligned


@pytest.fixture
def model(tmp_path):
    return saved(tmp_path)


def test_fit_update_refit_and_forget(tmp_path):
    model = tmp_path / "city.model"
    early, late = (rows.rename(columns={"user": "who"}) for rows in (EARLY, LATE))
    fit = ["fit", csv(early, tmp_path / "early.csv"), "-o", model, "--column", "user=who"]
    assert "Fitted markov on 240 check-ins" in run(*fit, "--model", "markov")
    assert "Added 60 check-ins" in run("update", model, csv(late, tmp_path / "late.csv"))
    assert "skipped 60" in run("update", model, tmp_path / "late.csv")
    assert "Fitted markov on 300 check-ins" in run("fit", model, "-o", model)
    assert held(model) == held(LOG)

    run(*fit, "--model", "popular")
    assert "Added 60 check-ins" in run("update", model, tmp_path / "city.model-replaced-1")
    assert f"{(LOG.user == 'u1').sum()} check-ins" in run("forget", model, "--user", "u1")
    assert held(model) == held(LOG[LOG.user != "u1"])


def test_fit_checks_its_output_and_settings_before_reading(tmp_path):
    visits = csv(EARLY, tmp_path / "visits.csv")
    for arguments, cause in [
        (["-o", tmp_path / "no" / "m"], "folder"),
        (["-o", visits], "not a nextplace model"),
        (["-o", tmp_path], "not a nextplace model"),
        (["-o", tmp_path / "m", "--model", "markov", "--set", "typo=1"], "no setting 'typo'"),
        (["-o", tmp_path / "m", "--device", "gpu"], "no device 'gpu'.*device takes auto"),
    ]:
        with pytest.raises(NextplaceError, match=cause):
            run("fit", tmp_path / "missing.csv", *arguments)


@pytest.mark.parametrize("call", [nextplace.fit, nextplace.evaluate])
def test_the_ranker_takes_any_devices_name_and_no_other_word(call):
    with pytest.raises(NextplaceError, match=r"no device 'gpu'\. device takes auto"):
        call(LOG, device="gpu")
    assert call(LOG, device="cuda:1", settings={"epochs": 0})


def test_every_format_holds_the_librarys_table(model, tmp_path):
    expected = nextplace.load(model).predict_all(k=3, at="2024-04-01 09:00")
    asking = ["predict", model, "--all", "-k", 3, "--at", "2024-04-01 09:00"]
    tables = [pd.read_csv(io.StringIO(run(*asking))), pd.DataFrame(json.loads(run(*asking, "--json")))]
    for suffix, read in [
        ("csv", pd.read_csv),
        ("parquet", pd.read_parquet),
        ("geojson", geopandas.read_file),
    ]:
        assert run(*asking, "-o", tmp_path / f"out.{suffix}") == ""
        tables.append(read(tmp_path / f"out.{suffix}"))
    points = tables[-1].geometry
    tables[-1] = pd.DataFrame(tables[-1].assign(lat=points.y, lon=points.x)[list(expected)])
    for table in tables:
        assert_frame_equal(table, expected, check_dtype=False)


def test_json_has_null_for_what_is_unknown(tmp_path):
    rows = EARLY.copy()
    rows.loc[rows.place == "p2", ["lat", "lon", "category"]] = None
    (tmp_path / "among.txt").write_text("p2\n")
    asking = ["predict", saved(tmp_path, rows), "--user", "u1", "--among", tmp_path / "among.txt"]
    [row] = json.loads(run(*asking, "--json"))
    assert row["lat"] is None and row["category"] is None
    run(*asking, "-o", tmp_path / "out.geojson")
    assert json.loads((tmp_path / "out.geojson").read_text())["features"][0]["geometry"] is None
    assert json.loads(run(*asking, "--json", "--near", "-10,-10", "--radius-km", 1)) == []


def test_a_history_file_needs_no_user_column(model, tmp_path):
    history = LATE[:9].drop(columns="user")
    printed = run("predict", model, "--history", csv(history, tmp_path / "h.csv"), "--new-only", "--explain")
    expected = nextplace.load(model).predict(history=history, new_only=True)
    assert list(pd.read_csv(io.StringIO(printed)).place) == list(expected.place)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "one of --user"),
        (["--all", "--user", "u1"], "one of --user"),
        (["--all", "-o", "out.xlsx"], "End its name"),
        (["--all", "--timezone", "UTC"], "--history"),
        (["--history", "h.csv", "-o", "h.csv"], "would replace"),
    ],
)
def test_predict_names_a_mistake(model, arguments, cause):
    with pytest.raises(NextplaceError, match=cause):
        run("predict", model, *arguments)


def test_a_terminal_gets_aligned_and_harmless_text():
    table = pd.DataFrame({"rank": [1, 10], "name": ["東京\x1b[2J", None], "probability": [0.5, 0.012]})
    assert aligned(table, FORMATS).splitlines() == [
        "rank  name         probability",
        "   1  東京\\x1b[2J        50.0%",
        "  10                      1.2%",
    ]


def test_a_cold_predict_loads_no_torch_and_keeps_notices_out_of_its_output(tmp_path):
    code = f"import sys; sys.modules['torch'] = None; {COMMAND[2]}"
    arguments = [*COMMAND[:2], code, "predict", saved(tmp_path, model="ranker"), "--user", "zed", "--json"]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert "Unknown user 'zed'" in done.stderr and len(json.loads(done.stdout)) == 10


def test_a_narrow_console_gets_escapes_and_exact_csv(tmp_path):
    visits = csv(EARLY.assign(name="東京"), tmp_path / "東京.csv")

    def printed(*arguments):
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        return subprocess.run([*COMMAND, *arguments], capture_output=True, env=environment, check=True).stdout

    assert rb"\u6771\u4eac.csv" in printed("inspect", visits)
    model = saved(tmp_path, pd.read_csv(visits))
    assert set(pd.read_csv(io.BytesIO(printed("predict", model, "--all"))).name) == {"東京"}


def test_the_version_is_printed():
    assert run("--version") == f"nextplace {nextplace.__version__}\n"


def test_a_command_names_flags_and_leaves_the_library_its_arguments(tmp_path):
    with pytest.raises(NextplaceError, match="--before and --older-than"):
        run("expire", path := saved(tmp_path))
    with pytest.raises(NextplaceError, match="before and older_than"):
        nextplace.load(path).expire()
