import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd
import pytest
from logs import frame, friends, wandering
from pandas.testing import assert_frame_equal
from quick_settings import QUICK
from saved import EARLY, LATE, LOG, add, fitted, forget, held, saved, sql

import nextplace
from nextplace import NextplaceError
from nextplace.log import Log
from nextplace.predictor.store import Replica, file, journal, snapshot, working_copy

FIXTURES = Path(__file__).with_name("fixtures")


def test_a_model_is_one_private_file_that_can_be_copied(tmp_path):
    path = saved(tmp_path)
    add(path, LATE)
    assert list(tmp_path.iterdir()) == [path] and path.stat().st_mode & 0o777 == 0o600
    assert held(shutil.copy(path, tmp_path / "odd ?name#%.bin")) == held(LOG)


def test_durations_survive_the_snapshot_and_the_journal(tmp_path):
    log = replace(nextplace.read(LOG), duration=np.arange(-1, len(LOG) - 1, dtype=np.int32))
    nextplace.fit(log.select(np.arange(240)), "markov").save(tmp_path / "m")
    add(tmp_path / "m", log)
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
    for name, closed in (("Four", True), ("", False), ("Five", None)):
        change = [{"place": place, "name": name, "closed": closed} for place in ("p3", f"p{30 + seed}")]
        batches.insert(random.integers(len(batches)), nextplace.read(rows[:1], places=change))
    each, at_once = Log(nextplace.read(rows[:40])), Log(nextplace.read(rows[:40]))
    for batch in batches:
        each.append(batch)
    at_once.append(journal.decode([journal.encode(batch) for batch in batches]))
    assert_frame_equal(each.checkins().to_frame(), at_once.checkins().to_frame())
    np.testing.assert_array_equal(each.users.texts, at_once.users.texts)
    np.testing.assert_array_equal(each.friendships, at_once.friendships)
    for column in ("ids", "name", "listed", "since", "closed"):
        np.testing.assert_array_equal(getattr(each.places, column), getattr(at_once.places, column))


def test_the_same_batch_twice_changes_no_byte(tmp_path):
    path = saved(tmp_path)
    assert add(path, LATE, friends=friends()) == len(LATE)
    before = path.read_bytes()
    assert add(path, LATE, friends=friends()) == 0 and path.read_bytes() == before
    assert add(path, LATE, friends=friends(10)) == 0 and len(nextplace.load(path).checkins.friends) == 9


def test_writers_at_the_same_time_lose_nothing_while_the_journal_folds(tmp_path, monkeypatch):
    monkeypatch.setattr(working_copy, "journal_limit", lambda _: 7)
    path = saved(tmp_path)

    def send(part):
        model = Replica.open(path)
        for row in range(part, len(LATE), 3):
            batch = nextplace.read(LATE[row : row + 1])
            if part:
                model.write(path, lambda working, batch=batch: working.add(batch))
            else:
                predictor = nextplace.load(path)
                predictor.update(batch)
                predictor.save(path)

    reader = Replica.open(path)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(send, range(3)))
    assert held(reader.current(path).checkins().to_frame()) == held(LOG)
    assert len(sql(path, "SELECT * FROM journal")) <= 7


def test_a_stale_save_keeps_others_rows_and_does_not_bring_back_a_forgotten_user(tmp_path):
    path = saved(tmp_path)
    stale = nextplace.load(path)
    others = LATE[LATE.user != "u0"]
    stale.update(pd.concat([others[:10], LATE[LATE.user == "u0"]]))
    stale.forget("u2")
    stale.save(tmp_path / "copy.model")
    add(path, others[10:])
    forget(path, "u0")
    stale.save(path)
    assert held(path) == held(stale) == held(LOG[~LOG.user.isin(["u0", "u2"])])


def test_an_open_model_follows_a_new_fit_and_a_moved_file(tmp_path):
    path = saved(tmp_path)
    model = Replica.open(path)
    fitted(model="popular").save(path)
    assert model.current(path).name == "popular"
    fitted(model="favourites").save(tmp_path / "next.model")
    (tmp_path / "next.model").replace(path)
    model.write(path, lambda working: working.add(nextplace.read(LATE)))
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


@pytest.mark.parametrize("same_snapshot", [False, True])
def test_an_open_model_follows_a_copy_of_the_same_size_over_its_file(tmp_path, same_snapshot):
    path, other = saved(tmp_path), tmp_path / "new.model"
    shutil.copy(path, other) if same_snapshot else fitted().save(other)
    ours, theirs, later = (frame(1, [2], [hour]) for hour in (900, 901, 902))
    add(path, ours), add(other, theirs)
    model = Replica.open(path)
    assert path.stat().st_size == other.stat().st_size
    shutil.copyfile(other, path)
    model.write(path, lambda working: working.add(nextplace.read(later)))
    assert held(path) == held(EARLY) | held(theirs) | held(later)


@pytest.mark.parametrize("model", ["markov", "rnn-short"])
def test_a_refit_is_kept_whatever_happened_meanwhile(tmp_path, model):
    path = saved(tmp_path, model="popular")
    zoo, aquarium = frame(1, [80], [900], category="Zoo"), frame(20, [81], [901], category="Aquarium")
    add(path, zoo)
    refit, alone = (nextplace.fit(path, model, QUICK.get(model)) for _ in range(2))
    add(path, aquarium)
    forget(path, "u0")
    add(path, returned := frame(0, [1], [902]))
    refit.save(path)

    alone.update(aquarium), alone.forget("u0"), alone.update(returned)
    assert nextplace.load(path).name == model and list(tmp_path.iterdir()) == [path]
    assert held(path) == held(pd.concat([EARLY[EARLY.user != "u0"], zoo, aquarium, returned]))
    assert_frame_equal(nextplace.load(path).predict_all(), alone.predict_all())


@pytest.mark.parametrize("source", ["the model", "files"])
def test_a_stale_save_overwrites_no_later_fit(tmp_path, source):
    path = saved(tmp_path)
    stale = nextplace.load(path)
    stale.update(LATE)
    forget(path, "u1")
    nextplace.fit(path if source == "the model" else EARLY[EARLY.user != "u1"], "popular").save(path)
    stale.save(path)
    assert nextplace.load(path).name == "popular" and held(path) == held(LOG[LOG.user != "u1"])


def test_a_predictor_that_saves_to_a_backup_too_passes_on_what_it_learns(tmp_path):
    path, backup = saved(tmp_path), tmp_path / "backup.model"
    predictor = nextplace.load(path)
    predictor.save(backup)
    add(path, LATE), forget(path, "u1"), nextplace.fit(path, "popular").save(path)
    for target in (path, backup, path):
        predictor.save(target)
        assert nextplace.load(target).name == "popular" and held(target) == held(LOG[LOG.user != "u1"])


def test_a_failed_write_changes_neither_the_file_nor_memory(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError("No space left on device")

    path, predictor = saved(tmp_path), fitted(LOG)
    monkeypatch.setattr(snapshot, "pack", disk_full)
    monkeypatch.setattr(journal, "encode", disk_full)
    model = Replica.open(path)
    for attempt in [
        lambda: model.write(path, lambda working: working.add(nextplace.read(LATE))),
        lambda: model.write(path, lambda working: working.forget("u1")),
        lambda: predictor.save(path),
        lambda: predictor.save(tmp_path / "new"),
    ]:
        with pytest.raises(OSError, match="No space"):
            attempt()
        assert held(model.current(path).checkins().to_frame()) == held(path) == held(EARLY)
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


def test_a_kill_in_mid_save_leaves_the_model_as_it_was_and_spares_a_restored_backup(tmp_path):
    (tmp_path / "killed").mkdir()
    path, backup = saved(tmp_path / "killed"), saved(tmp_path, LOG[:100])
    add(path, LATE)
    before = path.read_bytes()
    assert subprocess.run([sys.executable, "-c", KILLED_BEFORE_COMMIT, path]).returncode == -signal.SIGKILL
    assert path.read_bytes() != before

    for name, source in {"moved": backup, "old": FIXTURES / "format-1.nextplace"}.items():
        restored = shutil.copytree(path.parent, tmp_path / name) / path.name
        shutil.copyfile(source, restored)
        assert held(restored) == held(source) and restored.read_bytes() == source.read_bytes()
        assert list(restored.parent.iterdir()) == [restored]
    assert held(path) == held(LOG) and list(path.parent.iterdir()) == [path]


def test_a_reader_leaves_a_live_writers_rollback_journal_alone(tmp_path):
    path = saved(tmp_path)
    with file.ModelFile(path, write=True) as writer:
        writer.append([nextplace.read(LATE)])
        assert held(path) == held(EARLY) and file.rollback_journal(path).exists()
    assert held(path) == held(LOG)


def test_pages_left_past_the_end_go_with_the_next_write(tmp_path):
    path = saved(tmp_path)
    path.write_bytes(path.read_bytes() + b"leftover" * 512)
    add(path, EARLY)
    assert b"leftover" not in path.read_bytes() and held(path) == held(EARLY)


def test_a_write_asks_for_every_flush(tmp_path):
    with file.ModelFile(saved(tmp_path), write=True) as writer:
        assert [writer._pragma(name) for name in ("synchronous", "fullfsync", "secure_delete")] == [3, 1, 1]


def test_a_path_that_cannot_be_opened_is_not_called_damaged(tmp_path, monkeypatch):
    path = saved(tmp_path)
    assert file.address_of(PureWindowsPath(r"\\host\share\a b")) == "file:////host/share/a%20b"
    assert file.address_of(PureWindowsPath(r"C:\m")) == "file:///C%3A/m"
    assert Replica.open(Path(f"/{path}")).fitted.name == "markov"
    monkeypatch.setattr(file, "address_of", lambda _: "file://host/share/m")
    with pytest.raises(NextplaceError, match="Cannot open") as refusal:
        nextplace.load(path)
    assert "damaged" not in str(refusal.value).replace(str(path), "")


@pytest.mark.parametrize("source", ["now", "format-1.nextplace"])
def test_no_flipped_bit_in_a_pages_header_loses_a_row(tmp_path, source):
    path = saved(tmp_path)
    for start in range(0, len(LATE), 20):
        add(path, LATE[start : start + 20])
    whole = (path if source == "now" else FIXTURES / source).read_bytes()

    def contents(data):
        path.write_bytes(data)
        with file.ModelFile(path) as opened:
            return opened.verified()

    expected = contents(whole)
    for at, bit in product(
        [page + byte for page in range(0, len(whole), 4096) for byte in range(12)], range(3)
    ):
        with suppress(NextplaceError):
            assert contents(whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :]) == expected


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


@pytest.mark.parametrize("position", [5, 60])
def test_a_gap_in_the_journal_and_a_newer_format_are_refused(tmp_path, position):
    path = saved(tmp_path)
    add(path, LATE[:5])
    add(path, LATE[5:])
    sql(path, f"DELETE FROM journal WHERE position = {position}")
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
