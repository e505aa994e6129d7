"""Saved models, commands and servers for tests."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pandas as pd
from logs import friends, wandering
from quick_settings import QUICK
from typer.testing import CliRunner

import nextplace
from nextplace.cli import app
from nextplace.predictor.store import Replica

LOG = wandering()
EARLY, LATE = LOG[:240], LOG[240:]
COMMAND = [sys.executable, "-c", "from nextplace.cli import main; main()"]


def fitted(rows=EARLY, model="markov"):
    return nextplace.fit(nextplace.read(rows, friends=friends()), model=model, settings=QUICK.get(model))


def saved(folder, rows=EARLY, model="markov"):
    fitted(rows, model).save(folder / "city.model")
    return folder / "city.model"


def write(path, edit):
    """Change a saved model as a command does."""
    return Replica.open(path).write(path, edit)


def add(path, rows, **options):
    return write(path, lambda working: working.add(nextplace.read(rows, **options)))


def forget(path, user):
    return write(path, lambda working: working.forget(user))


def csv(rows, path):
    rows.to_csv(path, index=False)
    return path


def as_json(rows):
    return rows.assign(time=rows.time.map(pd.Timestamp.isoformat)).to_dict("records")


def held(log):
    """The check-ins of a table, a predictor or a saved model, as a set."""
    if not isinstance(log, pd.DataFrame):
        log = (log if isinstance(log, nextplace.Predictor) else nextplace.load(log)).checkins.to_frame()
    return set(zip(log.user, log.place, log.time, strict=True))


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def run(*arguments):
    """What a command prints. A user's mistake comes out as NextplaceError."""
    result = CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@contextmanager
def serving(model, *options):
    """A real server on a free port of loopback: its address and its process."""
    arguments = [*COMMAND, "serve", str(model), "--port", "0", *options]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not (address := re.search(r"http://[\d.]+:\d+", said)):
                line = process.stderr.readline()
                assert line, said
                said += line
            yield address[0], process
        finally:
            process.kill()
