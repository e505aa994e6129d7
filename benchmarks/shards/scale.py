"""Fit a simulated log of many cities in shards on a Ray cluster, and predict for everyone.

The cluster is on loopback: a head node, and two worker nodes with one core and 3 GB each, from which the
fit picks its number of shards. Times are of whole commands, with kernels already compiled. Peaks are each
process's VmHWM, read five times a second, so it needs Linux. A simulated log in WORK is used again.
With --kill, both commands run once more and lose a busy worker process on the way.
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import psutil

from benchmarks.common.processes import NEXTPLACE, in_fresh_process
from benchmarks.speed.scale import compile_kernels

WORKERS, WORKER_BYTES = 2, 3 * 10**9
OBJECT_STORE_BYTES = 10**9
KILL_AT = 0.4
"""Of the CPU time that the command took undisturbed."""
BUSY, IDLE = "ray::_run", "ray::IDLE"
"""A worker's titles. Those of a node's agents begin alike, and the node dies with them."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("work", type=Path, help="a scratch folder")
    parser.add_argument("--checkins", type=int, default=5_000_000)
    parser.add_argument("--kill", action="store_true")


def run(options: argparse.Namespace) -> None:
    work = options.work.resolve()
    log, model, answers = work / f"log-{options.checkins}", work / "world.model", work / "next.parquet"
    work.mkdir(parents=True, exist_ok=True)
    if not log.exists():
        in_fresh_process(simulate, log, options.checkins)
    os.environ["OMP_NUM_THREADS"] = "1"
    compile_kernels({work / "small.model": dict(os.environ)}, work)

    commands = {"fit": ["fit", log, "-o", model], "predict --all": ["predict", model, "--all", "-o", answers]}
    seconds, digests = {}, []
    print("| | time | CPU | command | workers | Ray's other processes | most disk |")
    print("|---|" + "--:|" * 6)
    with two_workers() as address:
        for kill in (False, True)[: 1 + options.kill]:
            for folder in (model, answers, work / "world.model-shard-work"):
                shutil.rmtree(folder, ignore_errors=True)
            for title, command in commands.items():
                after = KILL_AT * seconds[title] if kill else None
                seconds[title], row = watched([*command, "--ray", address], work, after)
                print(f"| {title}{', losing a worker' * kill} | {row} |", flush=True)
            digests.append(in_fresh_process(digest_of, answers))
            sizes = f"a log of {gb_in(log):.2f} GB and a model of {gb_in(model):.2f} GB"
            shards = len(list(model.glob("*.model")))
            print(f"| {digests[-1][0]:,} predictions, from {sizes}. Shards: {shards} |", flush=True)
    if options.kill:
        if digests[0] != digests[1]:
            raise SystemExit("The predictions differ after the loss of a worker.")
        print("They are the same after the loss of a worker.")


def simulate(log: Path, checkins: int) -> None:
    from benchmarks.shards.world import write_world
    from nextplace.util.writing import new_folder

    with new_folder(log) as draft:
        write_world(draft, checkins)


def digest_of(answers: Path) -> tuple[int, str]:
    import pandas as pd

    rows, state = 0, hashlib.sha256()
    for part in map(pd.read_parquet, sorted(answers.iterdir())):
        rows += len(part)
        state.update(pd.util.hash_pandas_object(part).to_numpy().tobytes())
    return rows, state.hexdigest()


@contextmanager
def two_workers() -> Iterator[str]:
    from nextplace.cluster.connection import private_cluster, quiet_ray
    from nextplace.cluster.internals import FOLDER_OPTION

    with quiet_ray() as ray, private_cluster(ray) as options:
        from ray.cluster_utils import Cluster

        os.environ["RAY_TMPDIR"] = options[FOLDER_OPTION]
        cluster, node = (
            Cluster(),
            {"resources": options["resources"], "object_store_memory": OBJECT_STORE_BYTES},
        )
        try:
            cluster.add_node(num_cpus=0, include_dashboard=False, **node)
            for _ in range(WORKERS):
                cluster.add_node(num_cpus=1, memory=WORKER_BYTES, **node)
            yield cluster.address
        finally:
            cluster.shutdown()


def watched(arguments: list, work: Path, kill_after: float | None) -> tuple[float, str]:
    """Run a command. Returns the CPU time of all processes, and their costs as cells of a table."""
    peaks, disk, started = dict.fromkeys(("command", "worker", "other"), 0.0), 0.0, time.perf_counter()
    before = {each.pid: sum(each.cpu_times()[:2]) for each in psutil.Process().children(recursive=True)}
    cpu, looks = dict(before), count()
    with subprocess.Popen([*NEXTPLACE, *map(str, arguments)], stdout=subprocess.DEVNULL) as command:
        while command.poll() is None:
            for each in psutil.Process().children(recursive=True):
                with suppress(psutil.Error, OSError):
                    title = " ".join(each.cmdline()).strip()
                    role = "worker" if title in (BUSY, IDLE) else "other"
                    role = "command" if each.pid == command.pid else role
                    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{each.pid}/status").read_text())
                    peaks[role] = max(peaks[role], int(peak[1]) * 1024 / 1e9 if peak else 0)
                    cpu[each.pid] = sum(each.cpu_times()[:2])
                    due = kill_after is not None and sum(cpu.values()) - sum(before.values()) > kill_after
                    if due and title == BUSY:
                        each.kill()
                        kill_after = None
            if next(looks) % 10 == 0:
                disk = max(disk, gb_in(work, but="log-"))
            time.sleep(0.2)
    if command.returncode or kill_after is not None:
        raise SystemExit(f"{arguments[0]} failed, or ended before a worker could be killed.")
    seconds = sum(cpu.values()) - sum(before.values())
    cells = [f"{time.perf_counter() - started:.0f} s", f"{seconds:.0f} s"]
    return seconds, " | ".join(cells + [f"{gb:.2f} GB" for gb in (*peaks.values(), disk)])


def gb_in(folder: Path, but: str | None = None) -> float:
    """`but` begins the names of the folders to pass over."""
    size = 0
    for home, folders, names in os.walk(folder):
        folders[:] = [each for each in folders if not (but and each.startswith(but))]
        for name in names:
            with suppress(OSError):
                size += Path(home, name).stat().st_size
    return size / 1e9
