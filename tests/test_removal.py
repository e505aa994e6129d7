"""Removing users, rows and old rows: no byte stays, and nothing brings them back."""

import pickle
import re
import shutil
from datetime import timedelta

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from logs import START, frame
from quick_settings import QUICK
from saved import EARLY, LATE, LOG, add, as_json, csv, fitted, forget, held, run, saved

import nextplace
from nextplace import NextplaceError
from nextplace.cli.options import ReadFlags
from nextplace.models.neural.checkpoint import Checkpoint
from nextplace.predictor.removals import id_hashes, row_hashes
from nextplace.server import create_app

SECRET = frame(0, [90, 1, 90, 91], [-5.123, -4.456, -3.789, -2.5]).assign(
    user="secret-user",
    place=["secret-home", "p1", "secret-home", "secret-clinic"],
    name=["secret name", "", "", "secret other"],
    category=["secret kind", "c1", "", "secret kind"],
)


def traces(folder):
    """Which of the secret user's texts, times and positions any file holds, as text or in binary."""
    seconds = SECRET.time.dt.as_unit("s").astype("int64").to_numpy()
    numbers = [*seconds, *SECRET.lat.to_numpy()[[0, 3]]]
    needles = [b"secret", *(each.tobytes() for each in numbers), *(str(each).encode() for each in numbers)]
    return [each for each in needles if any(each in path.read_bytes() for path in folder.iterdir())]


def removing(how, through, path, scratch):
    """Remove the secret user's rows. Returns the numbers of check-ins, users, friendships and places."""
    if through == "command":
        more = {
            "forget": ["--user", "secret-user"],
            "remove": [csv(SECRET, scratch / "rows.csv")],
            "expire": ["--before", START],
        }
        return tuple(map(int, re.findall(r"\d+", run(how, path, *more[how]).splitlines()[0])))
    if through == "library":
        predictor = nextplace.load(path)
        predictor.update(SECRET[3:])
        gone = getattr(predictor, how)(
            {"forget": "secret-user", "remove": SECRET, "expire": START}[how]
        )._asdict()
        assert b"secret" not in pickle.dumps(predictor)
        predictor.save(path)
    else:
        with TestClient(create_app(path), base_url="http://localhost") as client:
            if how == "forget":
                gone = client.delete("/users/secret-user").json()
            elif how == "remove":
                gone = client.request("DELETE", "/checkins", json=as_json(SECRET)).json()
            else:
                gone = client.delete("/checkins", params={"before": START.isoformat()}).json()
    return tuple(gone[name] for name in ("checkins", "users", "friendships", "places"))


@pytest.mark.parametrize("through", ["command", "library", "http"])
@pytest.mark.parametrize("how", ["forget", "remove", "expire"])
def test_a_removal_leaves_no_byte(tmp_path, tmp_path_factory, how, through):
    pairs = pd.DataFrame({"user": ["secret-user", "secret-user", "u1"], "friend": ["u1", "secret-pal", "u2"]})
    first = nextplace.read(pd.concat([EARLY, SECRET[:3]]), friends=pairs)
    path = tmp_path / "city.model"
    for _ in range(2):  # the second save leaves a replaced model beside it
        nextplace.fit(first, "markov").save(path)
        add(path, pd.concat([LATE, SECRET[3:]]))
    (tmp_path / "city.model-checkpoint").write_text("secret")
    shutil.copy(path, tmp_path / "city.model-draft-x.part")
    assert len(traces(tmp_path)) >= 7

    assert removing(how, through, path, tmp_path_factory.mktemp("rows")) == (4, 2, 2, 2)
    assert traces(tmp_path) == []
    assert held(path) == held(tmp_path / "city.model-replaced-1") == held(LOG)


def test_a_mistyped_user_costs_no_checkpoint_and_one_in_a_replaced_model_is_found(tmp_path):
    path = saved(tmp_path)
    add(path, SECRET)
    fitted().save(path)
    (tmp_path / "city.model-checkpoint").touch()
    with pytest.raises(NextplaceError, match="nothing was removed"):
        forget(path, "zed")
    assert (tmp_path / "city.model-checkpoint").exists()
    assert forget(path, "secret-user").checkins == 4 and traces(tmp_path) == []


@pytest.mark.parametrize("damage", [slice(0, 5000), slice(30, None)])
def test_a_damaged_replaced_model_goes_and_blocks_nothing(tmp_path, caplog, damage):
    path = saved(tmp_path, pd.concat([EARLY, SECRET]))
    (tmp_path / "city.model-replaced-1").write_bytes(path.read_bytes()[damage])
    assert forget(path, "secret-user").checkins == 4
    assert list(tmp_path.iterdir()) == [path] and "too damaged" in caplog.text


@pytest.mark.parametrize("way", ["new user", "came back", "pickled", "refit", "refit of a copy", "copy"])
def test_a_stale_save_brings_nobody_back(tmp_path, tmp_path_factory, way):
    path, elsewhere = saved(tmp_path), tmp_path_factory.mktemp("other") / "copy.model"
    stale = nextplace.load(path)
    add(path, SECRET[:2])
    stale = stale if way in ("new user", "pickled") else nextplace.load(path)
    stale.update(pd.concat([SECRET[2:], LATE]))
    if "copy" in way:
        stale.save(elsewhere)
        stale = nextplace.load(elsewhere)
    stale = (
        nextplace.fit(stale)
        if "refit" in way
        else pickle.loads(pickle.dumps(stale))
        if way == "pickled"
        else stale
    )
    forget(path, "secret-user")
    again = frame(0, [1], [900]).assign(user="secret-user")[: int(way == "came back")]
    if len(again):
        add(path, again)
    stale.save(path)
    assert held(path) == held(stale) == held(LOG) | held(again)
    assert len(again) or (traces(tmp_path) == [] and b"secret" not in pickle.dumps(stale))


@pytest.mark.parametrize("way", ["its check-ins", "files", "while reading"])
def test_a_fit_obeys_a_removal_that_came_after_it_began(tmp_path, tmp_path_factory, monkeypatch, caplog, way):
    rows = pd.concat([EARLY, SECRET])
    path, file = saved(tmp_path, rows), csv(rows, tmp_path_factory.mktemp("rows") / "rows.csv")
    if way == "while reading":

        def read(*given, read=ReadFlags.read):
            forget(path, "secret-user")
            return read(*given)

        monkeypatch.setattr(ReadFlags, "read", read)
        run("fit", file, "-o", path, "--model", "popular")
    else:
        new = nextplace.fit(file if way == "files" else nextplace.load(path).checkins, "popular")
        forget(path, "secret-user")
        new.save(path)
    assert nextplace.load(path).name == "popular" and held(path) == held(EARLY)
    assert traces(tmp_path) == [] and "Left out 4 check-ins" in caplog.text


def test_a_frozen_markov_keeps_no_time_of_a_removed_row(tmp_path):
    own = SECRET.assign(user="u1", time=SECRET.time + pd.Timedelta(days=400))
    predictor = nextplace.fit(pd.concat([EARLY, own]), "markov", {"frozen": True})
    predictor.remove(own)
    without = nextplace.fit(EARLY, "markov", {"frozen": True})
    assert (
        predictor.model.arrays()["fitted_until"].tolist() == without.model.arrays()["fitted_until"].tolist()
    )


def test_an_age_that_would_empty_the_model_is_refused_with_a_date_that_does(tmp_path):
    path = saved(tmp_path)
    with pytest.raises(NextplaceError, match="would remove them all") as refusal:
        run("expire", path, "--older-than", "30d")
    assert held(path) == held(EARLY)
    run("expire", path, *str(refusal.value).rstrip(".").split()[-2:])
    assert held(path) == set()


@pytest.mark.parametrize("address", ["/checkins?before=now&user=u1", "/users/u1?before=2020-01-01"])
def test_a_removal_with_a_condition_that_the_route_lacks_removes_nothing(tmp_path, address):
    with TestClient(create_app(path := saved(tmp_path)), base_url="http://localhost") as client:
        assert client.delete(address).status_code == 422
    assert held(path) == held(EARLY)


@pytest.mark.parametrize("source", ["the model", "files"])
def test_a_forget_during_a_neural_fit_stops_its_checkpoints(tmp_path, tmp_path_factory, monkeypatch, source):
    rows, written = pd.concat([EARLY, SECRET]), []
    path = saved(tmp_path, rows)

    def write(self, *progress, write=Checkpoint.write):
        if len(written) == 1:
            forget(path, "secret-user")
        write(self, *progress)
        written.append((tmp_path / "city.model-checkpoint").exists())

    monkeypatch.setattr(Checkpoint, "write", write)
    given = path if source == "the model" else csv(rows, tmp_path_factory.mktemp("rows") / "rows.csv")
    settings = [f"--set={key}={value}" for key, value in (QUICK["rnn-short"] | {"epochs": 3}).items()]
    run("fit", given, "-o", path, "--model", "rnn-short", *settings)
    assert written == [True, False, False, False] and traces(tmp_path) == []
    assert nextplace.load(path).name == "rnn-short" and held(path) == held(EARLY)


def test_what_was_removed_can_be_given_again(tmp_path):
    path = saved(tmp_path)
    predictor = nextplace.load(path)
    predictor.expire("now"), predictor.update(EARLY), predictor.remove(EARLY[:9]), predictor.update(EARLY[:5])
    add(path, LATE)
    predictor.save(path)
    assert held(path) == held(EARLY.drop(index=range(5, 9)))
    fitted().save(path)
    assert held(path) == held(EARLY)


def test_a_listed_place_outlasts_its_rows_and_rows_that_are_not_there_are_counted(caplog):
    predictor = nextplace.fit(
        nextplace.read(pd.concat([EARLY, SECRET]), places=[{"place": "secret-home"}]), "markov"
    )
    assert predictor.remove(pd.concat([SECRET, LATE[:2]]))[:3] == (4, 0, 1) and "2 of the 6" in caplog.text
    assert list(predictor.predict("u1", among=["secret-home", "secret-clinic"]).place) == ["secret-home"]


def test_a_fit_on_a_selection_keeps_no_id_of_the_rest(tmp_path):
    log = nextplace.read(pd.concat([EARLY, SECRET]))
    nextplace.fit(log.select(log.time >= START.timestamp()), "markov").save(tmp_path / "m")
    assert traces(tmp_path) == []


def test_expiry_goes_by_each_rows_clock_or_by_the_wall_clock():
    rows = frame([0, 1], [0, 1], [0, 0], utc_offset_minutes=[540, -300])
    predictor = nextplace.fit(rows, "popular")
    assert predictor.expire("2024-03-04 08:00").users == 1 and held(predictor) == held(rows[:1])
    days = pd.Timestamp.now("UTC").floor("s") - pd.to_timedelta([30, 10, 3, 1], unit="D")
    predictor = nextplace.fit(frame(0, [0] * 4, [0] * 4).assign(time=days), "popular")
    ages = ["400d", "2 weeks", timedelta(days=5), "48h"]
    assert [predictor.expire(older_than=age).checkins for age in ages] == [0, 1, 1, 1]


@pytest.mark.parametrize(
    "given",
    [{}, {"before": "now", "older_than": "1d"}, {"before": "soon"}, {"before": ""}, {"before": 400}]
    + [{"older_than": age} for age in (400, "400", "6m", "-1d", "0d", timedelta())],
    ids=str,
)
def test_an_unclear_expiry_removes_nothing(given):
    predictor = fitted()
    with pytest.raises(NextplaceError):
        predictor.expire(**given)
    assert held(predictor) == held(EARLY)


def test_the_hashes_that_files_hold_never_change():
    salt = "0123456789abcdef" * 2
    rows = nextplace.read([{"user": "ann", "place": "café", "time": 1_700_000_000}])
    assert [*id_hashes(rows.users, salt), *row_hashes(rows, salt)] == [
        15465761525415709567,
        5859105488360306594,
    ]
    assert row_hashes(rows, "f" * 32) != row_hashes(rows, salt)


def test_a_counting_model_claims_no_weights():
    for settings in ({}, {"frozen": True}):
        assert "no influence remains" in nextplace.fit(EARLY, "markov", settings).forget("u1").remains


def test_forgetting_says_what_remains_and_works_down_to_nobody(tmp_path):
    predictor = fitted(model="ranker")
    with pytest.raises(NextplaceError, match="no user 'zed'"):
        predictor.forget("zed")
    for user in sorted(set(EARLY.user)):
        assert "until the next fit" in predictor.forget(user).remains
    predictor.save(tmp_path / "empty.model")
    predictor = nextplace.load(tmp_path / "empty.model")
    assert predictor.predict("u1", "2024-05-01 12:00", explain=True).empty and predictor.predict_all().empty
    predictor.update(LATE)
    assert len(predictor.predict("u1", k=3)) == 3


def test_files_whose_names_only_resemble_ours_are_left_alone(tmp_path):
    path = saved(tmp_path)
    (tmp_path / "city.model-checkpoints").mkdir()
    for ending in ("checkpoints/best", "checkpoint.bak", "draft-20240101", "replaced-may-2"):
        (tmp_path / f"city.model-{ending}").write_text("precious")
    theirs = set(tmp_path.rglob("*"))
    for ending in ("checkpoint", "checkpoint.a_1.part", "draft-a_1.part-journal", "replaced-1-draft-b.part"):
        (tmp_path / f"city.model-{ending}").touch()
    forget(path, "u1")
    assert set(tmp_path.rglob("*")) == theirs


@pytest.mark.parametrize("way", ["file was refitted", "predictor was refitted", "never saved there"])
def test_a_save_that_replaces_a_model_keeps_no_copy_of_a_forgotten_user(tmp_path, way):
    path = saved(tmp_path)
    add(path, SECRET)
    predictor = fitted(pd.concat([EARLY, SECRET])) if way == "never saved there" else nextplace.load(path)
    predictor.forget("secret-user")
    if way == "file was refitted":
        nextplace.fit(path).save(path)
    add(path, LATE)
    (nextplace.fit(predictor) if way == "predictor was refitted" else predictor).save(path)
    holder = tmp_path / "city.model-replaced-1" if way == "never saved there" else path
    assert traces(tmp_path) == [] and held(holder) == held(LOG)


def test_a_refit_keeps_the_model_and_remembers_which_rows_exist_nowhere_else(tmp_path):
    path = saved(tmp_path)
    add(path, LATE)
    nextplace.fit(nextplace.load(path)).save(path)
    assert nextplace.load(path).name == "markov" and list(tmp_path.iterdir()) == [path]
    fitted().save(path)
    assert held(tmp_path / "city.model-replaced-1") == held(LOG)
