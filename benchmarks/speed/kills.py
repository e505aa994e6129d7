"""Kill every kind of write at random moments. After each kill, open the model and look for every row.

Each victim writes without pause, and the clock starts at its first acknowledgement, so that kills fall in
its work and not in its start-up. It says what it is about to do, and again when that is acknowledged.
"""

import argparse
import contextlib
import io
import itertools
import logging
import multiprocessing
import random
import socket
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import nextplace
from benchmarks.common.serving import Client, copy_of
from nextplace.cli import app

LONGEST_LIFE = 0.3
LONG_AGO = 1_000_000_000  # in 2001; rows that are to expire are older than this, and so than the model's own
WRITES = ("update", "remove", "expire", "forget", "places", "refit")
TRIALS = [
    each for each in itertools.product(WRITES, ("library", "command", "http")) if each != ("refit", "http")
]


class Write(NamedTuple):
    kind: str
    rows: list[dict]


def writes(kind: str, number: int, places: list[str], start: int) -> Iterator[Write]:
    """Batches of a new user each, with one write of the kind after each. It removes what it can."""
    times = itertools.count(LONG_AGO - 10_000_000 if kind == "expire" else start)
    for step in itertools.count():
        user = f"victim-{number}-{step}."
        rows = [
            {"user": user, "place": random.choice(places), "time": next(times)}
            for _ in range(random.randint(1, 20))
        ]
        yield Write("update", rows)
        if kind == "places":
            yield Write(kind, [{"place": places[0], "name": f"name-{number}-{step}"}])
        elif kind != "update":
            yield Write(kind, rows)


def in_library(model: Path):
    predictor = nextplace.load(model)

    def write(kind: str, rows: list[dict]) -> None:
        if kind == "refit":
            return nextplace.fit(predictor, "markov").save(model)
        if kind == "places":
            predictor.update(places=rows)
        else:
            getattr(predictor, kind)({"expire": LONG_AGO, "forget": rows[0].get("user")}.get(kind, rows))
        return predictor.save(model)

    return write


def in_command(model: Path):
    file = model.with_name("batch.csv")

    def write(kind: str, rows: list[dict]) -> None:
        pd.DataFrame(rows).to_csv(file, index=False)
        arguments = {
            "expire": ["expire", model, "--before", LONG_AGO],
            "forget": ["forget", model, "--user", rows[0].get("user")],
            "places": ["update", model, "--places", file],
            "refit": ["fit", model, "-o", model, "--model", "markov"],
        }.get(kind, [kind, model, file])
        with contextlib.redirect_stdout(io.StringIO()):
            app(list(map(str, arguments)), standalone_mode=False)

    return write


def over_http(model: Path):
    from nextplace.server import serve

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    ready = threading.Event()
    logging.getLogger("nextplace").addFilter(lambda _: ready.set())  # its one notice says that it is serving
    threading.Thread(
        target=serve, args=(model, "127.0.0.1", port, "a-token-for-this-benchmark"), daemon=True
    ).start()
    ready.wait()
    client = Client(port, "a-token-for-this-benchmark")

    def write(kind: str, rows: list[dict]) -> None:
        requests = {
            "update": ("POST", "/checkins", rows),
            "remove": ("DELETE", "/checkins", rows),
            "expire": ("DELETE", "/checkins", {"before": LONG_AGO}),
            "forget": ("DELETE", f"/users/{rows[0].get('user')}", {}),
            "places": ("PUT", f"/places/{rows[0]['place']}", {"name": rows[0].get("name")}),
        }
        client.send(*requests[kind])

    return write


def keep_writing(face: str, model: Path, work: Iterator[Write], pipe) -> None:
    write = {"library": in_library, "command": in_command, "http": over_http}[face](model)
    for each in work:
        pipe.send(each)
        write(*each)
        pipe.send(None)


def kill(face: str, model: Path, work: Iterator[Write]) -> tuple[list[Write], Write | None]:
    """The writes that were acknowledged, and the one that was cut short."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    victim = context.Process(target=keep_writing, args=(face, model, work, theirs))
    victim.start()
    theirs.close()
    said = [ours.recv(), ours.recv()]
    threading.Timer(random.uniform(0, LONGEST_LIFE), victim.kill).start()
    with contextlib.suppress(EOFError, OSError):
        while True:
            said.append(ours.recv())
    victim.join()
    if victim.exitcode >= 0:
        sys.exit(f"A writer in the {face} failed by itself.")
    return said[:-1:2], said[-1]


def after(state: tuple[frozenset, str], write: Write | None) -> tuple[frozenset, str]:
    """The victims' rows and the name of one place, once a write is done."""
    rows, name = state
    if write is None or write.kind == "refit":
        return state
    if write.kind == "places":
        return rows, write.rows[0]["name"]
    if write.kind == "expire":
        return frozenset(row for row in rows if row[1] >= LONG_AGO), name
    named = {(row["user"], row["time"]) for row in write.rows}
    return rows | named if write.kind == "update" else rows - named, name


def state_of(model: Path, place: str) -> tuple[tuple[frozenset, str], int]:
    """The same as the file holds them, and the number of its other rows."""
    log = nextplace.load(model).checkins
    theirs = pd.Index(log.users).str.startswith("victim-")[log.user_code]
    rows = frozenset(zip(log.users[log.user_code[theirs]], log.time[theirs].tolist(), strict=True))
    return (rows, log.places.name[log.places.ids == place][0]), len(log) - len(rows)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path)
    parser.add_argument("--kills", type=int, default=1000)


def run(options: argparse.Namespace) -> None:
    import nextplace.server  # so that no victim spends its time on imports

    predictor = nextplace.load(options.model)
    places, start = predictor.log.places.ids[predictor.log.place[:100]].tolist(), predictor.log.end
    predictor.score([{"user": "new", "place": places[0], "time": start + 1}])  # nor on loading kernels
    acknowledged = removed = mid_write = 0
    with copy_of(options.model) as model:
        state, others = state_of(model, places[0])
        for number, (kind, face) in zip(range(options.kills), itertools.cycle(TRIALS)):
            done, cut_short = kill(face, model, writes(kind, number, places, start))
            mid_write += model.with_name(model.name + "-journal").exists()
            gone = set()
            for write in done:
                before, state = state[0], after(state, write)
                gone |= {user for user, _ in before - state[0]}
                acknowledged, removed = (
                    acknowledged + len(state[0] - before),
                    removed + len(before - state[0]),
                )
            found = state_of(model, places[0])
            if found not in ((state, others), (after(state, cut_short), others)):
                sys.exit(f"After kill {number + 1}, in {kind} by the {face}, the model holds the wrong rows.")
            stored = b"".join(path.read_bytes() for path in model.parent.glob(f"{model.name}*"))
            if any(user.encode() in stored for user in gone):
                sys.exit(f"After kill {number + 1}, in {kind} by the {face}, a removed user's id is on disk.")
            state = found[0]
    print(
        f"{options.kills:,} kills, {mid_write} of them in mid-transaction. After each the model opened, "
        f"held all that it should of {acknowledged:,} acknowledged check-ins, "
        f"and none of the {removed:,} removed."
    )
