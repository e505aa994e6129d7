"""What a log takes in memory, and the refusal of a job that cannot have it."""

from collections.abc import Sequence
from contextlib import suppress
from math import ceil
from pathlib import Path

from nextplace.errors import NextplaceError, spelled
from nextplace.readers.formats.pieces import rows_in
from nextplace.util.jobs import machine_memory, runner

BASE_BYTES = 0.4e9
FIT_BYTES, HELD_BYTES = 330, 200
"""For each check-in, at the peak of a fit and in an open model, where there is a place for every five."""
USUAL_SHARD = 3_000_000
"""Check-ins. A larger shard is slower to open and to rewrite."""
_FEWEST_BYTES_A_ROW = 2
_COUNTED = (".parquet", ".csv", ".tsv", ".txt")


def to_fit(checkins: float) -> float:
    return BASE_BYTES + FIT_BYTES * checkins


def to_hold(checkins: float) -> float:
    return BASE_BYTES + HELD_BYTES * checkins


def largest_shard() -> int:
    """The most check-ins that one job can fit on."""
    return max(int((runner.get().memory() - BASE_BYTES) / FIT_BYTES), 1)


def shards_for(checkins: int) -> int:
    """Enough to leave room for cities of uneven sizes, and for growth."""
    return max(ceil(checkins / min(largest_shard() / 2, USUAL_SHARD)), 1)


def check_fit(checkins: int, shards: int = 1) -> None:
    need, have = to_fit(checkins / shards), runner.get().memory()
    if need > have:
        enough = shards_for(checkins)
        cure = spelled(f"use nextplace.fit_shards with shards={enough}", f"give --shards {enough}")
        raise NextplaceError(
            f"Fitting about {checkins:,} check-ins{f' in {shards} shards' * (shards > 1)} would take about "
            f"{_gb(need)}{' for each' * (shards > 1)}, and a job can have {_gb(have)}. To split the log "
            f"by where its people live, {cure}."
        )


def check_files(paths: Sequence[Path]) -> None:
    """Refuse files that are too large to fit whole. Small ones are not even opened."""
    found = (each for path in paths for each in (path.rglob("*") if path.is_dir() else [path]))
    files = [each for each in found if each.is_file() and not set(each.suffixes).isdisjoint(_COUNTED)]
    if to_fit(sum(each.stat().st_size for each in files) / _FEWEST_BYTES_A_ROW) > runner.get().memory():
        rows = 0
        for file in files:
            with suppress(NextplaceError):  # reading will say what is wrong with it
                rows += rows_in(file)
        check_fit(rows)


def check_shards(checkins: Sequence[int]) -> None:
    need, have = to_hold(max(checkins)), runner.get().memory()
    if need > have:
        raise NextplaceError(
            f"The largest shard would take about {_gb(need)}, and a job can have {_gb(have)}. Run fewer jobs "
            f"on each machine, or fit again with --shards {shards_for(sum(checkins))}."
        )


def check_held(checkins: int, cure: str) -> None:
    if (need := to_hold(checkins)) > (have := machine_memory()):
        raise NextplaceError(
            f"This would hold all {checkins:,} check-ins, in about {_gb(need)}, and the machine has "
            f"{_gb(have)}. {cure}"
        )


def _gb(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"
