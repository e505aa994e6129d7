"""Measuring in a process of its own.

A child's peak memory starts from its parent's, so a benchmark that reports it imports little at the top.
"""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

NEXTPLACE = [sys.executable, "-c", "from nextplace.cli import main; main()"]


def peak_gb(usage: resource.struct_rusage | None = None) -> float:
    """The most memory that a process has held; by default, this one."""
    peak = (usage or resource.getrusage(resource.RUSAGE_SELF)).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def timed(title: str, *command: object, **popen_options: Any) -> None:
    """Run a command, and print its time and peak memory as a row of a Markdown table."""
    started = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **popen_options) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{title} failed.")
    wall, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    print(f"| {title} | {wall:.2f} s | {cpu:.1f} CPU s | {peak_gb(usage):.2f} GB |", flush=True)


def in_fresh_process(function: Callable, *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
