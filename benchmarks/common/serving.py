"""What the benchmarks of a saved model share. Each works on a copy, so the model given stays as it is."""

import http.client
import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

import nextplace
from benchmarks.common.processes import NEXTPLACE


@contextmanager
def copy_of(model: Path) -> Iterator[Path]:
    """The copy lies beside the model, so that writes go to the same disk."""
    with tempfile.TemporaryDirectory(dir=model.parent) as folder:
        yield Path(shutil.copy(model, folder))


@contextmanager
def server(model: Path) -> Iterator[tuple[int, subprocess.Popen]]:
    """`nextplace serve` on a free port of loopback."""
    with subprocess.Popen(
        [*NEXTPLACE, "serve", model, "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            found = next(filter(None, (re.search(r"127.0.0.1:(\d+)", line) for line in process.stderr)))
            yield int(found[1]), process
        finally:
            process.kill()


class Client:
    def __init__(self, port: int, token: str | None = None) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port)
        self._headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {token}"} if token else {}
        )

    def post(self, path: str, body: object) -> None:
        self.send("POST", path, body)

    def send(self, method: str, path: str, body: object) -> None:
        self._connection.request(method, path, json.dumps(body).encode(), self._headers)
        reply = self._connection.getresponse()
        text = reply.read()
        if reply.status != 200:
            raise RuntimeError(f"{path} answered {reply.status}: {text.decode()}")


def later_rows(checkins: nextplace.Checkins, count: int, after: int = 0) -> list[dict]:
    """Rows drawn from a log and moved past its end, a second apart, so that the time identifies each."""
    drawn = np.sort(np.random.default_rng(after).integers(len(checkins), size=count))
    rows = checkins.select(drawn).to_frame().sample(frac=1, random_state=0)
    rows["time"] = checkins.time[-1] + 1 + after + np.arange(count)
    return [{key: value for key, value in row.items() if pd.notna(value)} for row in rows.to_dict("records")]


def lost(model: Path, times: list[int]) -> int:
    return int((~np.isin(times, nextplace.load(model).log.time)).sum())


def spread(seconds: list[float]) -> str:
    middle, tail = np.percentile(seconds, [50, 99]) * 1000
    return f"median {middle:.2f} ms, p99 {tail:.2f} ms"
