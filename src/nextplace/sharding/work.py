"""The folder in which a fit's jobs hand rows to each other, and from which it resumes."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.dataset as ds

from nextplace.errors import NextplaceError
from nextplace.predictor.shards.manifest import discard_work
from nextplace.readers.rows import Rows, rows_of
from nextplace.util.arrays import Ints
from nextplace.util.jobs import ClusterError, as_finished, succeeded
from nextplace.util.progress import notice, progress
from nextplace.util.writing import replacing

Report = dict[str, Any]
"""What a job has to tell, as JSON. `files` lists what it wrote, and `notices` are passed on."""
Step = Callable[[Any, Any, Path], Report]
"""A function of what all its jobs share, one job, and an empty folder to write in."""

_REPORT = "report.json"


class FinishedStage(NamedTuple):
    folder: Path
    reports: list[Report]

    def files(self, kind: str, parts: int) -> list[list[Path]]:
        """For each part, the files that hold its rows, in the order in which those were written."""
        found: list[list[Path]] = [[] for _ in range(parts)]
        for files in self.by_job(kind):
            for file in files:
                found[int(file.parent.name)].append(file)
        return found

    def by_job(self, kind: str) -> list[list[Path]]:
        return [
            [self.folder / str(job) / name for name in report["files"] if name.startswith(f"{kind}/")]
            for job, report in enumerate(self.reports)
        ]

    def total(self, name: str) -> int:
        return sum(report[name] for report in self.reports)

    def discard(self, kind: str) -> None:
        """Free the disk of rows that a finished stage has taken over."""
        for job in range(len(self.reports)):
            shutil.rmtree(self.folder / str(job) / kind, ignore_errors=True)


@contextmanager
def resumable(root: Path, fingerprint: str) -> Iterator[Path]:
    """An owner-only folder. It stays only after a failure that the same fit could get past."""
    root.mkdir(0o700, exist_ok=True)
    if os.name == "posix" and (root.lstat().st_uid != os.geteuid() or root.lstat().st_mode & 0o077):
        raise NextplaceError(f"The fit would keep its work in {root}, which is not private. Move it away.")
    folder = root / fingerprint
    for other in root.iterdir():
        if other != folder:
            shutil.rmtree(other)
    if folder.exists():
        notice(f"Resuming from {root}.")
    folder.mkdir(exist_ok=True)
    try:
        yield folder
    except BaseException as error:
        if isinstance(error, NextplaceError) and not isinstance(error, ClusterError):
            discard_work(root)
        else:
            notice(f"The same fit will resume from {root}. It holds check-ins, so delete it if you give up.")
        raise
    discard_work(root)


def run_stage(folder: Path, title: str, step: Step, shared: Any, jobs: Sequence[Any]) -> FinishedStage:
    """Each job's output appears whole or not at all, so one may run twice, and a finished one is skipped."""
    record = folder.with_suffix(".json")
    if not record.exists():
        folder.mkdir(exist_ok=True)
        with progress(title, len(jobs)) as advance:
            finished = {}
            for number, report in as_finished(_once, (step, shared, folder), list(enumerate(jobs))):
                finished[number] = succeeded(report)
                advance(1)
        with replacing(record) as file:
            file.write(json.dumps([finished[number] for number in range(len(jobs))]).encode())
    reports = json.loads(record.read_bytes())
    for text in dict.fromkeys(text for report in reports for text in report.get("notices", ())):
        notice("%s", text)
    return FinishedStage(folder, reports)


def _once(stage: tuple[Step, Any, Path], numbered: tuple[int, Any]) -> Report:
    (step, shared, folder), (number, job) = stage, numbered
    if not folder.is_dir():
        raise NextplaceError(
            f"A worker cannot see {folder}. Every node must have the log and the model's parent folder at "
            "the same paths, on storage that they share."
        )
    done = folder / str(number)
    if not done.exists():
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            (draft := Path(scratch) / "draft").mkdir()
            report = step(shared, job, draft)
            report["files"] = sorted(each.relative_to(draft).as_posix() for each in draft.glob("*/*/*"))
            (draft / _REPORT).write_text(json.dumps(report))
            try:
                draft.rename(done)
            except OSError:
                if not done.exists():  # else a worker that was given up for dead has done it
                    raise
        pa.default_memory_pool().release_unused()
    found: Report = json.loads((done / _REPORT).read_bytes())
    return found


def scatter(rows: Rows, part: Ints, folder: Path, number: int = 0) -> None:
    """Write each row under its part, in order. `number` tells several writes to one folder apart."""
    table = pa.table(rows | {"part": part.astype("int32")})
    ds.write_dataset(
        table.sort_by("part"),  # it is stable, and gives each file a few large batches
        folder,
        basename_template=f"{number:06}-{{i}}.arrow",
        format="ipc",
        file_options=ds.IpcFileFormat().make_write_options(compression="lz4"),
        partitioning=["part"],
        use_threads=False,  # or rows may change places
        max_partitions=int(part.max(initial=0)) + 1,
        max_open_files=100,
        existing_data_behavior="overwrite_or_ignore",
    )


def gather(files: Iterable[Path]) -> Rows | None:
    tables = []
    for path in files:
        with pa.OSFile(str(path)) as file:
            tables.append(pa.ipc.open_file(file).read_all())
    return rows_of(tables) if tables else None
