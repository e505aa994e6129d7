"""Progress bars and notices. Both go to standard error, and bars only to a terminal or notebook."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

notice = logging.getLogger("nextplace").warning


@cache
def _bars() -> Progress:
    console = Console(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (console.is_terminal or console.is_jupyter),
    )


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar for the length of the block, and yield the function that advances it. Bars nest."""
    bars = _bars()
    if bars.disable:
        yield lambda _: None
        return
    task = bars.add_task(description, total=total)
    bars.start()
    try:
        yield lambda done: bars.advance(task, done)
    finally:
        bars.remove_task(task)
        if not bars.tasks:
            bars.stop()
