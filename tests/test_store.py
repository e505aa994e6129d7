import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from logs import frame, friends, wandering
from pandas.testing import assert_frame_equal
from saved import EARLY, LATE, LOG, fitted, held, saved, sql

import nextplace
from nextplace import NextplaceError
from nextplace.log import Log
from nextplace.predictor.store import LiveModel, file, journal, live, snapshot


def add(path, rows, **options):
    with LiveModel(path) as model:
        return model.update(nextplace.read(rows, **options))[0]


def test_a_model_is_one_private_file_that_can_be_copied(tmp_path):
    path = saved(tmp_path)
    add(path, LATE)
    assert list(tmp_path.iterdir()) == [path] and path.stat().st_mode & 0o777 == 0o600
    assert held(shutil.copy(path, tmp_path / "odd ?name#%.bin")) == held(LOG)


def test_durations_survive_the_snapshot_and_the_journal(tmp_path):
    log = replace(nextplace.read(LOG), duration=np.arange(-1, len(LOG) - 1, dtype=np.int32))
    nextplace.fit(log.select(np.arange(240)), "markov").save(tmp_path / "m")
    with LiveModel(tmp_path / "m") as model:
        model.update(log)
    assert sql(tmp_path / "m", "SELECT count(*) FROM journal") == [(1,)]
    np.testing.assert_array_equal(nextplace.load(tmp_path / "m").checkins.duration, log.duration)


def test_a_library_update_stays_in_memory_until_saved(tmp_path):
    path = saved(tmp_path)
    predictor = nextplace.load(path)
    predictor.update(LATE)
    assert held(path) == held(EARLY)
    predictor.save(path)
    assert held(path) == held(LOG)


@pytest.mark.parametrize("seed", range(5))
def test_replaying_the_journal_at_once_equals_appending_each_entry(seed):
    random = np.random.default_rng(seed)
    rows = wandering(users=14, places=40, seed=seed).sample(frac=1, random_state=seed)
    rows = rows.assign(lat=rows.lat + random.random(len(rows)) / 100, name=random.choice(["", "x", "y"], 300))
    rows.loc[random.random(len(rows)) < 0.5, ["lat", "lon", "category"]] = None
    batches = [nextplace.read(rows[start : start + 20]) for start in range(40, 280, 20)]
    listed = pd.DataFrame({"place": ["p3", "unvisited"], "name": ["Three", "Nobody's"]})
    batches.insert(3, nextplace.read(rows[280:], friends=friends(20), places=listed))
    each, at_once = Log(nextplace.read(rows[:40])), Log(nextplace.read(rows[:40]))
    for batch in batches:
        each.append(batch)
    at_once.append(journal.decode([journal.encode(batch) for batch in batches]))
    assert_frame_equal(each.checkins().to_frame(), at_once.checkins().to_frame())
    np.testing.assert_array_equal(each.users.texts, at_once.users.texts)
    np.testing.assert_array_equal(each.friendships, at_once.friendships)
    for column in ("ids", "name", "listed", "since"):
        np.testing.assert_array_equal(getattr(each.places, column), getattr(at_once.places, column))


def test_the_same_batch_twice_changes_no_byte(tmp_path):
    path = saved(tmp_path)
    assert add(path, LATE, friends=friends()) == len(LATE)
    before = path.read_bytes()
    assert add(path, LATE, friends=friends()) == 0 and path.read_bytes() == before
    assert add(path, LATE, friends=friends(10)) == 0 and len(nextplace.load(path).checkins.friends) == 9


def test_writers_at_the_same_time_lose_nothing_while_the_journal_folds(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "journal_limit", lambda _: 7)
    path = saved(tmp_path)

    def write(part):
        with LiveModel(path) as model:
            for row in range(part, len(LATE), 3):
                batch = nextplace.read(LATE[row : row + 1])
                if part:
                    model.update(batch)
                else:
                    predictor = nextplace.load(path)
                    predictor.update(batch)
                    predictor.save(path)

    with LiveModel(path) as reader, ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(3)))
        assert held(reader.current().checkins().to_frame()) == held(LOG)
    assert len(sql(path, "SELECT * FROM journal")) <= 7


def test_a_stale_save_keeps_others_rows_and_does_not_bring_back_a_forgotten_user(tmp_path):
    path = saved(tmp_path)
    stale = nextplace.load(path)
    others = LATE[LATE.user != "u0"]
    stale.update(pd.concat([others[:10], LATE[LATE.user == "u0"]]))
    stale.forget("u2")
    stale.save(tmp_path / "copy.model")
    add(path, others[10:])
    with LiveModel(path) as model:
        model.forget("u0")
    stale.save(path)
    assert held(path) == held(stale) == held(LOG[~LOG.user.isin(["u0", "u2"])])


def test_an_open_model_follows_a_new_fit_and_a_moved_file(tmp_path):
    path = saved(tmp_path)
    with LiveModel(path) as model:
        fitted(model="popular").save(path)
        assert model.current().name == "popular"
        fitted(model="favourites").save(tmp_path / "next.model")
        (tmp_path / "next.model").replace(path)
        model.update(nextplace.read(LATE))
    assert nextplace.load(path).name == "favourites" and held(path) == held(LOG)


def test_a_replaced_model_is_kept_only_if_rows_that_it_took_in_would_be_lost(tmp_path, caplog):
    path = saved(tmp_path)
    add(path, LATE)
    fitted(LOG[100:]).save(path)
    assert list(tmp_path.iterdir()) == [path]
    add(path, LOG[:7])
    fitted(LOG[100:]).save(path)
    assert held(path) == held(LOG[100:]) and "7 check-ins" in caplog.text
    assert held(tmp_path / "city.model-replaced-1") == held(LOG[:7]) | held(LOG[100:])


def test_a_refit_keeps_rows_that_came_meanwhile_but_not_weights_of_a_forgotten_user(tmp_path):
    path = saved(tmp_path)
    with LiveModel(path) as model:
        refitted = nextplace.fit(model.fitted.checkins(), "favourites").fitted
        add(path, LATE)
        model.adopt(refitted)
        assert nextplace.load(path).name == "favourites" and held(path) == held(LOG)
        model.forget("u1")
        with pytest.raises(NextplaceError, match="forgot a user"):
            model.adopt(refitted)


def test_a_failed_write_changes_neither_the_file_nor_memory(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError("No space left on device")

    path, predictor = saved(tmp_path), fitted(LOG)
    monkeypatch.setattr(snapshot, "pack", disk_full)
    monkeypatch.setattr(journal, "encode", disk_full)
    with LiveModel(path) as model:
        attempts = [lambda: model.update(nextplace.read(LATE)), lambda: model.forget("u1")]
        for attempt in [*attempts, lambda: predictor.save(path), lambda: predictor.save(tmp_path / "new")]:
            with pytest.raises(OSError, match="No space"):
                attempt()
            assert held(model.current().checkins().to_frame()) == held(path) == held(EARLY)
    assert list(tmp_path.iterdir()) == [path]


KILLED_BEFORE_COMMIT = """
import os, signal, sys
import nextplace
from nextplace.predictor.store.file import ModelFile

write = ModelFile.write

def write_and_die(self, *arguments):
    self._sql.execute("PRAGMA cache_size = 1")  # so that changed pages reach the file before the commit
    write(self, *arguments)
    os.kill(os.getpid(), signal.SIGKILL)

ModelFile.write = write_and_die
predictor = nextplace.load(sys.argv[1])
predictor.forget("u1")
predictor.save(sys.argv[1])
"""


def test_a_kill_in_mid_save_leaves_the_model_as_it_was(tmp_path):
    path = saved(tmp_path)
    add(path, LATE)
    before = path.read_bytes()
    assert subprocess.run([sys.executable, "-c", KILLED_BEFORE_COMMIT, path]).returncode == -signal.SIGKILL
    assert path.read_bytes() != before
    assert held(path) == held(LOG) and list(tmp_path.iterdir()) == [path]


def test_damage_anywhere_is_refused_or_harmless(tmp_path):
    path = saved(tmp_path)
    for start in range(0, len(LATE), 20):
        add(path, LATE[start : start + 20])
    whole, expected, refused = path.read_bytes(), nextplace.load(path).checkins.to_frame(), 0
    flipped = [whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :] for at in range(0, len(whole), 211)]
    for damaged in [*flipped, whole[:50], whole[: len(whole) // 2], whole[:-4096]]:
        path.write_bytes(damaged)
        try:
            assert_frame_equal(nextplace.load(path).checkins.to_frame(), expected)
        except NextplaceError as error:
            assert "damaged" in str(error)
            refused += 1
    assert refused > 50


def test_a_gap_in_the_journal_and_a_newer_format_are_refused(tmp_path):
    path = saved(tmp_path)
    add(path, LATE[:5])
    add(path, LATE[5:])
    sql(path, "DELETE FROM journal WHERE position = 5")
    with pytest.raises(NextplaceError, match="damaged"):
        nextplace.load(path)
    sql(path, f"PRAGMA user_version = {file.FORMAT + 1}")
    for attempt in (nextplace.load, fitted().save):
        with pytest.raises(NextplaceError, match="newer nextplace"):
            attempt(path)


def test_other_files_are_neither_opened_nor_overwritten(tmp_path):
    (tmp_path / "visits.csv").write_text("user,place,time\n" * 20)
    sql(tmp_path / "other.db", "CREATE TABLE precious (x)")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        for attempt in (nextplace.load, fitted().save):
            with pytest.raises(NextplaceError, match="not a nextplace model"):
                attempt(path)
        assert path.read_bytes() == before
    with pytest.raises(NextplaceError, match="does not exist"):
        nextplace.load(tmp_path / "missing.model")
    assert len(list(tmp_path.iterdir())) == 2


SECRET = frame(0, [90, 1, 90, 91], [-5.123, -4.456, -3.789, 500.5]).assign(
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


@pytest.mark.parametrize("through", ["journal", "library"])
def test_forget_leaves_no_byte(tmp_path, through):
    pairs = pd.DataFrame({"user": ["secret-user", "secret-user", "u1"], "friend": ["u1", "secret-pal", "u2"]})
    first = nextplace.read(pd.concat([EARLY, SECRET[:3]]), friends=pairs)
    path = tmp_path / "city.model"
    for _ in range(2):  # the second save leaves a replaced model beside it
        nextplace.fit(first, "markov").save(path)
        add(path, pd.concat([LATE, SECRET[3:]]))
    (tmp_path / "city.model-checkpoint").write_text("secret")
    shutil.copy(path, tmp_path / "city.model-draft-x.part")
    assert len(traces(tmp_path)) >= 7

    if through == "journal":
        with LiveModel(path) as model:
            gone = model.forget("secret-user")
    else:
        predictor = nextplace.load(path)
        predictor.update(SECRET[3:])
        gone = predictor.forget("secret-user")
        predictor.save(path)
    assert gone[:3] == (4, 2, 2) and traces(tmp_path) == []
    assert held(path) == held(tmp_path / "city.model-replaced-1") == held(LOG)


def test_a_mistyped_user_costs_no_checkpoint_and_one_in_a_replaced_model_is_found(tmp_path):
    path = saved(tmp_path)
    add(path, SECRET)
    fitted().save(path)
    (tmp_path / "city.model-checkpoint").touch()
    with LiveModel(path) as model:
        with pytest.raises(NextplaceError, match="nothing was removed"):
            model.forget("zed")
        assert model.forget("secret-user").checkins == 4
    assert (tmp_path / "city.model-checkpoint").exists() and traces(tmp_path) == []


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
    with LiveModel(path) as model:
        model.forget("u1")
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
    assert traces(tmp_path) == [] and held(tmp_path / "city.model-replaced-1") == held(LOG)


def test_a_refit_keeps_the_model_and_remembers_which_rows_exist_nowhere_else(tmp_path):
    path = saved(tmp_path)
    add(path, LATE)
    nextplace.fit(nextplace.load(path)).save(path)
    assert nextplace.load(path).name == "markov" and list(tmp_path.iterdir()) == [path]
    fitted().save(path)
    assert held(tmp_path / "city.model-replaced-1") == held(LOG)
