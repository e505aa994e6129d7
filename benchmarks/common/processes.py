"""Measuring in a process of its own.

A child's peak memory starts from its parent's, so a benchmark that reports it imports little at the top.
"""

import os
import resource
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple

NEXTPLACE = [sys.executable, "-c", "from nextplace.cli import main; main()"]


def peak_gb(usage: resource.struct_rusage | None = None) -> float:
    """The most memory that a process has held; by default, this one."""
    peak = (usage or resource.getrusage(resource.RUSAGE_SELF)).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e9


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gb: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s | {self.cpu_seconds:.1f} CPU s | {self.gb:.2f} GB"


def cost_of(*command: object, **popen_options: Any) -> Cost:
    """Run a command, for its time and peak memory."""
    words, started = list(map(str, command)), time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, **popen_options) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {shlex.join(words)}")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak_gb(usage))


def timed(title: str, *command: object, **popen_options: Any) -> None:
    """Print a command's cost as a row of a Markdown table."""
    print(f"| {title} | {cost_of(*command, **popen_options)} |", flush=True)


def in_fresh_process(function: Callable, *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
