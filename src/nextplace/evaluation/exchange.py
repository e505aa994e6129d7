"""Cases out and ranked lists in, for a model that runs elsewhere."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nextplace.errors import NextplaceError
from nextplace.evaluation.grading import Grader, Outcome
from nextplace.evaluation.preparation import PROTOCOL, make_split, route
from nextplace.evaluation.split import Split
from nextplace.readers import as_id, unguarded
from nextplace.util.progress import notice
from nextplace.util.writing import write_table

REQUIRED = ("fingerprint", "case", "rank", "place")


def export_cases(
    checkins: Any,
    folder: str | os.PathLike[str],
    *,
    protocol: str = "chronological",
    time_known: bool = False,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    new_only: bool = False,
    validation: bool = False,
    test_from: Any = None,
) -> pd.DataFrame:
    """Write log.csv and cases.csv, for a model that runs elsewhere. `evaluate(answers=...)` scores it.

    A case may use the first `log_rows` rows of the log, and the first `user_rows` rows of its own user.
    A protocol that samples candidates adds candidates.csv.

    Args:
        checkins: Anything that `read` takes.
        folder: A new or empty folder.
        protocol: How the cases are made. It and the other options are as for `evaluate`, which must be
            given the same ones.
        time_known: Add each target's time, as `at`.
        settings: The protocol's settings.
        seed: Seeds a protocol that samples candidates.
        new_only: Keep only the first visits.
        validation: Export the validation part's cases, and no test row.
        test_from: Where the test part starts: a time, or "split" for the log's own column.

    Returns:
        The table in cases.csv.

    Example:
        >>> import nextplace
        >>> log = nextplace.simulate(users=5, places=20, checkins=200)
        >>> list(nextplace.export_cases(log, "exported"))
        ['fingerprint', 'case', 'user', 'user_rows', 'log_rows']
    """
    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise NextplaceError(f"{folder} is in use. Give a new or empty folder for the cases.")
    task = {"time_known": time_known, "new_only": new_only, "validation": validation, "test_from": test_from}
    split = make_split(checkins, protocol, route(settings, [], protocol)[PROTOCOL], seed=seed, **task)
    log, queries = split.visible, split.queries()
    cases = pd.DataFrame(
        {
            "fingerprint": split.fingerprint,
            "case": np.arange(queries.size),
            "user": log.user_ids(queries.user),
            "user_rows": queries.stop - queries.start,
            "log_rows": np.searchsorted(split.log.timeline[0], queries.as_of),
        }
    )
    if split.moments is not None:
        cases = cases.assign(as_of=pd.to_datetime(split.moments, unit="s", utc=True))
    if split.time_known:
        cases = cases.assign(
            at=pd.to_datetime(queries.at, unit="s", utc=True), utc_offset_minutes=queries.offset
        )
    part = np.select([split.train, split.validation], ["train", "validation"], "test")

    folder.mkdir(mode=0o700, exist_ok=True)
    # A stay's end comes after questions that may see its row.
    write_table(log.to_frame().drop(columns="end", errors="ignore").assign(split=part), folder / "log.csv")
    write_table(cases, folder / "cases.csv")
    if split.candidates is not None:
        offered = pd.Series([split.candidate_ids(case) for case in cases["case"]], name="place").explode()
        write_table(offered.rename_axis("case").reset_index(), folder / "candidates.csv")
    return cases


def import_answers(source: Any, split: Split) -> Outcome:
    """Score a file or table with a row per case and listed place: REQUIRED, and optionally `probability`."""
    where = "The table of answers" if isinstance(source, pd.DataFrame) else str(source)
    lists = source if isinstance(source, pd.DataFrame) else _read(Path(source))
    if missing := [name for name in REQUIRED if name not in lists]:
        raise NextplaceError(f"{where} has no column {missing[0]!r}. It needs: {', '.join(REQUIRED)}.")
    if others := set(lists["fingerprint"].unique()) - {split.fingerprint}:
        raise NextplaceError(
            f"{where} answers other cases: its fingerprint is {others.pop()!r}, and these cases have "
            f"{split.fingerprint!r}. Use the log and the options that the cases were exported with."
        )
    case, rank = (pd.to_numeric(lists[name], errors="coerce").to_numpy(float) for name in ("case", "rank"))
    if not np.isin(case, np.arange(len(split.cases))).all() or np.isnan(rank).any():
        raise NextplaceError(
            f"{where} needs a `case` from 0 to {len(split.cases) - 1} and a number for `rank` in every row."
        )
    order = np.lexsort((rank, case))
    if ((np.diff(case[order]) == 0) & (np.diff(rank[order]) == 0)).any():
        raise NextplaceError(f"{where} gives one rank twice in a case. Break ties before you import it.")
    if unanswered := len(split.cases) - len(np.unique(case)):
        notice(f"{where} has no list for {unanswered:,} of {len(split.cases):,} cases. They count as misses.")

    which, distinct = pd.factorize(lists["place"])
    ids = np.array([*(as_id(place) for place in distinct), ""], object)[which]
    probability = np.full(len(lists), np.nan)
    if "probability" in lists:
        probability = pd.to_numeric(lists["probability"], errors="coerce").to_numpy(float)
    grader = Grader(split)
    grader.add(case[order].astype(np.int64), ids[order], probability[order])
    return grader.outcome()


def _read(path: Path) -> pd.DataFrame:
    try:
        if path.suffix.lower() == ".parquet":
            # Arrow refuses a file's name unless it is UTF-8.
            return pd.read_parquet(path if path.is_dir() else io.BytesIO(path.read_bytes()))
        lists = pd.read_csv(path, dtype={"fingerprint": str, "place": str}, keep_default_na=False)
    except ValueError as error:
        raise NextplaceError(f"Cannot read {path} as CSV or Parquet: {error}") from error
    if "place" in lists:  # as copied from log.csv, where an id such as -x is written '-x
        lists["place"] = unguarded(pa.array(lists["place"], pa.string())).to_pandas()
    return lists
