"""Several handles on one file, in random order and interrupted at random lines, against a plain model."""

import pickle
import random
import sys
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path

import pandas as pd
import pytest
from saved import EARLY, LATE, held, saved

import nextplace
from nextplace.predictor.expiry import _cutoff
from nextplace.predictor.store import Replica, working_copy

SOURCE = tuple(str(Path(nextplace.__file__).with_name(name)) for name in ("predictor", "log"))
START, HOUR = 1_704_067_200, 3600  # in January, so no clock changes
NEW_YORK, TOKYO = (40.75, -73.99), (35.68, 139.76)
USERS = [f"person-{letter}" for letter in "abcde"]
LANDMARKS = ["station", "museum"]
# Nothing removes these rows, so their places last. The traveller is the only one in Tokyo.
LASTING = {("keeper", place, START + 500 * HOUR) for place in LANDMARKS} | {
    ("traveller", "shrine", START + 600 * HOUR)
}


def interrupted(work, line):
    """Whether Ctrl-C, pressed at this line of the code that changes a model, cut the work short."""
    lines = count()

    def trace(frame, event, _):
        if event == "line" and next(lines) == line:
            raise KeyboardInterrupt
        return trace if frame.f_code.co_filename.startswith(SOURCE) else None

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        work()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


@dataclass
class Plain:
    """What a file or a handle should hold. A removal is a test of a row."""

    rows: set
    model: str = "markov"
    names: dict = field(default_factory=lambda: {place: place.title() for place in LANDMARKS})
    removals: list = field(default_factory=list)
    unsaved: list = field(default_factory=list)
    refitted: bool = False

    def apply(self, change):
        if isinstance(change, set):
            self.rows |= change
        elif isinstance(change, dict):
            self.names |= change
        elif change not in self.removals:
            self.rows = {row for row in self.rows if not change(row)}
            self.unsaved = [
                {row for row in each if not change(row)} if isinstance(each, set) else each
                for each in self.unsaved
            ]
            self.removals.append(change)
        self.unsaved.append(change)

    def saved_to(self, file):
        mine, merged = deepcopy(self), deepcopy(file)
        for removal in file.removals:
            mine.apply(removal)
        for change in mine.unsaved:
            merged.apply(change)
        merged.model, merged.unsaved = self.model if self.refitted else file.model, []
        return merged

    def contents(self):
        return sorted(self.rows), self.model, self.names


def contents(fitted):
    table = fitted.checkins().to_frame()
    assert set(fitted.log.users.texts) == set(table.user) and set(fitted.log.places.ids) == set(table.place)
    assert (
        table.utc_offset_minutes == table.user.map(lambda user: 540 if user == "traveller" else -300)
    ).all()
    landmarks = table[table.place.isin(LANDMARKS)]
    assert (landmarks.lat == NEW_YORK[0]).all()
    rows = zip(table.user, table.place, table.time.dt.as_unit("s").astype("int64"), strict=True)
    return sorted(rows), fitted.name, dict(zip(landmarks.place, landmarks.name, strict=True))


def records(rows, draw=None):
    """With `draw`, the rows lie about the landmarks."""
    for user, place, time in sorted(rows):
        row = {"user": user, "place": place, "time": time}
        if place != "nowhere":
            row["lat"], row["lon"] = TOKYO if user == "traveller" else NEW_YORK
            row |= {"name": place.title(), "category": place}
        if draw and place in LANDMARKS:
            row |= {"name": "Wrong", "lat": NEW_YORK[0] + draw.random() / 10}
        yield row


def some_change(draw, plain):
    """A change as the plain model takes it, and as a predictor and a working copy do."""
    kind = draw.choice(["add", "add", "add", "list", "remove", "expire", "forget"])
    mortal = sorted(plain.rows - LASTING)
    if kind == "list":
        names = {draw.choice(LANDMARKS): f"Name {draw.random()}"}
        listed = [{"place": place, "name": name} for place, name in names.items()]
        return (
            names,
            lambda p: p.update(places=listed),
            lambda w: w.add(w.fitted.read_next([], places=listed)),
        )
    if kind == "remove" and mortal:
        rows = set(draw.choices(mortal, k=3))
        given = list(records(rows))
        return (
            lambda row: row in rows,
            lambda p: p.remove(given),
            lambda w: w.remove(w.fitted.read_unwanted(given)),
        )
    if kind == "expire":
        before = START + draw.randrange(8) * HOUR
        return (
            lambda row: row[2] < before,
            lambda p: p.expire(before),
            lambda w: w.expire(*_cutoff(before, None)),
        )
    if kind == "forget" and mortal:
        user = draw.choice(mortal)[0]
        return lambda row: row[0] == user, lambda p: p.forget(user), lambda w: w.forget(user)
    places = [*LANDMARKS, "zoo", "aquarium", "bar"]
    rows = {(draw.choice(USERS), draw.choice(places), START + draw.randrange(20) * HOUR) for _ in range(4)}
    if mortal:  # a row with no position, beside one from Tokyo
        rows |= {(draw.choice(mortal)[0], "nowhere", START + 30 * HOUR), max(LASTING)}
    given = list(records(rows, draw))
    return rows, lambda p: p.update(given), lambda w: w.add(w.fitted.read_next(given))


@pytest.mark.parametrize("seed", range(12))
def test_handles_on_one_file_agree_with_a_plain_model(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(working_copy, "journal_limit", lambda _: 12)
    draw, path = random.Random(seed), tmp_path / "city.model"
    file = Plain(LASTING | {(user, "station", START + 10 * HOUR) for user in USERS[:3]})
    nextplace.fit(list(records(file.rows)), "markov").save(path)
    handles, service = [(nextplace.load(path), deepcopy(file)) for _ in range(3)], Replica.open(path)

    def finished(work):
        return not interrupted(
            work, draw.randrange(draw.choice([400, 400, 1200])) if draw.random() < 0.5 else -1
        )

    for _ in range(60):
        which, step = (
            draw.randrange(3),
            draw.choice(["change"] * 4 + ["save", "serve"] * 2 + ["load", "refit", "pickle"]),
        )
        predictor, plain = handles[which]
        if step == "change":
            (change, call, _), after = some_change(draw, plain), deepcopy(plain)
            after.apply(change)
            mark = predictor._shards.replica.state.links[path].unsaved
            if (
                finished(partial(call, predictor))
                or predictor._shards.replica.state.links[path].unsaved is not mark
            ):
                plain = after
        elif step == "serve":
            (change, _, edit), after = some_change(draw, file), deepcopy(file)
            after.apply(change)
            before = path.read_bytes()
            if finished(partial(service.write, path, edit)) or path.read_bytes() != before:
                file = after
            file.unsaved = []
        elif step == "save":
            after = plain.saved_to(file)
            if not finished(partial(predictor.save, path)):
                assert contents(nextplace.load(path).fitted) in (file.contents(), after.contents())
                predictor.save(path)
            file, plain = after, deepcopy(after)
        elif step == "load":
            predictor, plain = nextplace.load(path), deepcopy(file)
        elif step == "refit":
            model = draw.choice(["markov", "popular", "favourites"])
            predictor, plain = nextplace.fit(predictor, model), deepcopy(plain)
            plain.model, plain.refitted, which = model, True, draw.randrange(3)
        else:
            predictor = pickle.loads(pickle.dumps(predictor))
        handles[which] = predictor, plain

        assert contents(predictor.fitted) == plain.contents()
        assert contents(nextplace.load(path).fitted) == contents(service.current(path)) == file.contents()
        for data, expected in ((path.read_bytes(), file), (pickle.dumps(predictor), plain)):
            assert {user for user in USERS if user.encode() in data} == {
                row[0] for row in expected.rows - LASTING
            }
    assert list(tmp_path.iterdir()) == [path]


def test_an_update_interrupted_at_any_line_is_whole_or_absent(tmp_path):
    path = saved(tmp_path)
    late = pd.concat([LATE, LATE[:3].assign(user="new", place="new", category="new")])
    batch = nextplace.read(late, places=[{"place": "p1", "lat": 1, "lon": 2, "closed": True}])
    original, whole = nextplace.load(path), nextplace.load(path)
    whole.update(batch)
    before, after = (each.predict("u1", k=30).to_csv() for each in (original, whole))
    for line in count(0, 3):
        predictor = deepcopy(original)
        if not interrupted(partial(predictor.update, batch), line):
            break
        found = len(predictor.log), predictor.predict("u1", k=30).to_csv()
        assert found in ((len(EARLY), before), (len(whole.log), after))
        predictor.update(batch)
        assert len(predictor.log) == len(whole.log) and predictor.predict("u1", k=30).to_csv() == after
    assert line > 100 and held(predictor) == held(whole)
