"""A fit from files to a folder of shards, stage by stage."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import safetensors.numpy

from nextplace.data.digest import digest
from nextplace.errors import NextplaceError, spelled
from nextplace.models import COUNTING, MODELS, create
from nextplace.predictor import Predictor, load, memory
from nextplace.predictor.removals import new_id
from nextplace.predictor.shards import ShardFolder, is_sharded
from nextplace.predictor.shards.manifest import Manifest, shard_path, work_folder_of
from nextplace.predictor.shards.routing import note_parted
from nextplace.predictor.shards.single import Size
from nextplace.predictor.store import is_model
from nextplace.readers.audit import Audit, TableAudit
from nextplace.readers.formats import pieces
from nextplace.readers.options import ReadOptions
from nextplace.readers.streaming import LogFile, survey
from nextplace.sharding import steps
from nextplace.sharding.homes import added, homes_in
from nextplace.sharding.plan import ShardPlan, make_plan
from nextplace.sharding.steps import Recipe
from nextplace.sharding.work import FinishedStage, gather, resumable, run_stage
from nextplace.util.jobs import map_jobs, succeeded
from nextplace.util.progress import notice, progress
from nextplace.util.writing import flush_folder, new_folder, replacing

StrPath = str | os.PathLike[str]
SHARDABLE = ("ranker", *COUNTING)
MOST_SHARDS = 10_000
_OWN_FILES = r"shards\.json|shard-\d{4}\.(model|keys|json)"  # and their drafts and journals


class FittedFolder(NamedTuple):
    model: str
    size: Size
    shards: int


def fit_shards(
    source: StrPath | Sequence[StrPath],
    path: StrPath,
    shards: int | None = None,
    model: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    **reading: Any,
) -> Predictor:
    """Fit a log that is too large to hold, and save it as a folder of models that share one scorer.

    Inside `on_ray` the work runs on a cluster. If it is interrupted, the same call resumes.

    Args:
        source: Parquet or CSV files, or folders of them. Given a folder of shards, it fits those anew.
        path: The folder to make. It appears only when it is whole.
        shards: How many. By default it follows from the memory that a job can have.
        model: `ranker`, which is the default, or a counting model.
        settings, seed: As in `fit`.
        **reading: The options of `read`. `friends` and `places` must be paths too.

    Returns:
        The saved model, as `load` gives it.

    Example:
        >>> import nextplace
        >>> nextplace.simulate(users=5, places=20, checkins=100).to_frame().to_parquet("visits.parquet")
        >>> nextplace.fit_shards("visits.parquet", "world.model", shards=2, model="markov")
        <Predictor: markov, 100 check-ins, 5 users, ... in 2 shards>
    """
    sources: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    lists = [reading[name] for name in ("friends", "places") if reading.get(name) is not None]
    if not sources or not all(isinstance(each, str | os.PathLike) for each in sources + lists):
        raise NextplaceError(
            "fit_shards reads files in pieces, so it takes paths. Save the table as Parquet."
        )
    fit_folder(
        [Path(each).expanduser() for each in sources],
        Path(path),
        shards,
        model,
        settings or {},
        seed,
        reading,
    )
    return load(path)


def fit_folder(
    paths: list[Path],
    output: Path,
    shards: int | None,
    model: str | None,
    settings: Mapping[str, Any],
    seed: int,
    reading: Mapping[str, Any],
) -> FittedFolder:
    output = output.expanduser().resolve()
    if shards is not None and not (isinstance(shards, int) and 1 <= shards <= MOST_SHARDS):
        raise NextplaceError(
            f"{spelled('shards', '--shards')} must be from 1 to {MOST_SHARDS:,}, not {shards!r}."
        )
    if len(paths) == 1 and is_sharded(paths[0]):
        return _refit(paths[0].resolve(), output, shards, model, settings, seed)
    if len(paths) == 1 and is_model(paths[0]):
        raise NextplaceError(
            f"{paths[0]} is a model, and shards are cut from files. Write its rows to one first: "
            "nextplace.load(model).checkins.to_frame().to_parquet(file)"
        )
    recipe = _recipe(model or "ranker", settings, seed)
    _check_target(output)

    given = {name: value for name, value in reading.items() if value is not None}
    friends, places = (Path(given.pop(name)) if name in given else None for name in ("friends", "places"))
    options = ReadOptions(**given)
    files, audit = survey(paths, friends, places, options)
    if any(file.path.resolve().is_relative_to(output) for file in files):
        raise NextplaceError(f"{output} holds files of the log. Choose another name.")
    for text in audit.warnings():
        notice("%s", text)
    checkins = sum(file.rows for file in files if file.holds == "visits")
    shards = shards or memory.shards_for(checkins)
    memory.check_fit(checkins, shards)

    stamps = [
        (str(file.path), file.holds, (found := file.path.stat()).st_size, found.st_mtime_ns) for file in files
    ]
    fingerprint = digest(repr((stamps, options, shards, recipe)))[:32]
    with resumable(work_folder_of(output), fingerprint) as work:
        fitted = _fit(files, options, shards, recipe, work)
        _check_target(output)
        if output.exists():
            output.rename(work / "replaced")
        (work / "model").rename(output)
        flush_folder(output.parent)
    return fitted


def _recipe(model: str, settings: Mapping[str, Any], seed: int) -> Recipe:
    if model in MODELS and model not in SHARDABLE:
        raise NextplaceError(
            f"{model} learns an embedding for each id, so shards cannot share it. "
            f"Use a model that holds no id: {', '.join(SHARDABLE)}."
        )
    create(model, settings)  # a wrong setting should not wait for a long log
    return Recipe(model, dict(settings), seed)


def _check_target(output: Path) -> None:
    if not output.parent.is_dir():
        raise NextplaceError(f"Cannot save {output}: the folder {output.parent} does not exist.")
    if not output.exists() or (output.is_dir() and not any(output.iterdir())):
        return
    if not is_sharded(output):
        raise NextplaceError(
            f"{output} exists and is not a model in shards, so it was left alone. Choose another name."
        )
    if any(each.changed for each in ShardFolder(output, live=False, keep=False).summaries()):
        raise NextplaceError(
            f"{output} has had updates or removals, which a fit on files would undo. Choose another name, "
            "delete it, or fit it anew on all that it holds by giving it in place of the files."
        )
    if others := [each.name for each in output.iterdir() if not re.match(_OWN_FILES, each.name)]:
        raise NextplaceError(f"{output} also holds {others[0]}, so it was left alone. Move that away.")


def _fit(files: list[LogFile], options: ReadOptions, shards: int, recipe: Recipe, work: Path) -> FittedFolder:
    # A bucket is no larger than a shard, and small enough that a small cluster has several to share out.
    rows = sum(file.rows for file in files)
    buckets = max(min(shards, ceil(rows / pieces.PIECE_ROWS)), ceil(rows / memory.USUAL_SHARD), 1)
    read = run_stage(
        work / "read", "Reading", steps.read_files, (options, buckets), list(enumerate(_batched(files)))
    )
    if not read.total("checkins"):
        raise NextplaceError(
            f"{files[0].path}{' and the others' * (len(files) > 1)}: there are no check-ins to read."
        )
    jobs = list(zip(*(read.files(kind, buckets) for kind in ("visits", "venues", "listed")), strict=True))
    settled = run_stage(work / "settled", "Settling places", steps.settle_places, options.timezone, jobs)
    read.discard("visits")

    plan = _plan(settled, shards, work / "largest")
    (draft := work / "model").mkdir(0o700, exist_ok=True)
    if not is_sharded(draft):
        Manifest(
            salt=new_id(), model=recipe.model, shards=len(plan.checkins), reading={}, regions=plan.regions
        ).write(draft)
    manifest = Manifest.read(draft)
    jobs = list(
        zip(settled.by_job("visits"), settled.by_job("places"), read.files("friends", buckets), strict=True)
    )
    split = run_stage(work / "split", "Splitting", steps.split_bucket, (plan, manifest), jobs)
    note_parted(split.total("parted"))
    settled.discard("visits")

    integers = frozenset.intersection(*(frozenset(report["integer_ids"]) for report in read.reports))
    layouts = dict.fromkeys(file.layout.name for file in files if file.holds == "visits")
    audit = Audit(
        [TableAudit("the check-ins", "", name) for name in layouts], text_ids={"user", "place"} - integers
    )
    reports = _fit_each(split, manifest, recipe, options, audit, work)
    manifest.model_copy(update={"reading": reports[0]["reading"]}).write(draft)
    flush_folder(draft)
    checkins, users = (sum(report[name] for report in reports) for name in ("checkins", "users"))
    return FittedFolder(recipe.model, Size(checkins, users, settled.total("places")), manifest.shards)


def _batched(files: list[LogFile]) -> list[list[LogFile]]:
    """Small files of one kind are read together, or each would leave a tiny file in every bucket."""
    batches, rows = list[list[LogFile]](), 0
    for file in files:
        if not batches or batches[-1][0].holds != file.holds or rows >= pieces.PIECE_ROWS:
            batches, rows = [*batches, []], 0
        batches[-1].append(file)
        rows += file.rows
    return batches


def _plan(settled: FinishedStage, shards: int, limit: Path) -> ShardPlan:
    """The one step that is not spread. It holds a few numbers for each user."""
    tallies = list[Any]()
    for files in filter(None, settled.by_job("tallies")):
        tallies.append(pa.table(gather(files)))
        if sum(map(len, tallies)) >= 2 * len(tallies[0]):  # so that the time stays linear
            tallies = [added(tallies)]
    tallies = [added(tallies)]
    if not limit.exists():  # a fit that resumes on other machines must come to the same plan
        with replacing(limit) as file:
            file.write(str(memory.largest_shard()).encode())
    plan = make_plan(homes_in(tallies.pop()), shards, int(limit.read_text()))
    for text in plan.notices:
        notice(text)
    return plan


def _fit_each(
    split: FinishedStage, manifest: Manifest, recipe: Recipe, options: ReadOptions, audit: Audit, work: Path
) -> list[dict[str, Any]]:
    """The scorer is adapted on the first shard, which is the largest, and the others take it as it is."""
    files = (split.files(kind, manifest.shards) for kind in ("visits", "places", "friends"))
    jobs, reports = list(enumerate(zip(*files, strict=True))), []
    for name, title, some in (("first", "Fitting", jobs[:1]), ("others", "Indexing", jobs[1:])):
        stage = run_stage(work / name, title, steps.fit_shard, (recipe, options, audit, manifest.salt), some)
        if (weights := stage.folder / "0" / steps.WEIGHTS).exists():
            recipe = recipe._replace(weights=safetensors.numpy.load_file(weights))
        for job, (number, _) in enumerate(some):
            for suffix in (".model", ".keys", ".json"):
                target = shard_path(work / "model", number).with_suffix(suffix)
                if not target.exists():
                    (stage.folder / str(job) / target.name).rename(target)
        reports += stage.reports
    return reports


def _refit(
    source: Path, output: Path, shards: int | None, model: str | None, settings: Mapping[str, Any], seed: int
) -> FittedFolder:
    """Each shard keeps its users. The largest adapts the new scorer, and the others take it in turn."""
    folder = ShardFolder(source, live=False, keep=False)
    manifest, size, sizes = folder.manifest, folder.size(), [each.checkins for each in folder.sizes()]
    if shards not in (None, manifest.shards):
        raise NextplaceError(
            f"{source} keeps its {manifest.shards} shards. For another number, fit on files."
        )
    recipe = _recipe(model or manifest.model, settings, seed)
    memory.check_fit(max(sizes))
    with nullcontext(source) if output == source else new_folder(output) as draft:
        if draft != source:
            draft.rmdir()
            folder.save(draft)
        del folder
        others = [shard_path(draft, number) for number in range(manifest.shards)]
        largest = others.pop(sizes.index(max(sizes)))
        with progress("Fitting", manifest.shards) as advance:
            for files in ([largest], others):
                for weights in map(succeeded, map_jobs(steps.refit_shard, recipe, files)):
                    recipe = recipe._replace(weights=weights)
                    advance(1)
        manifest.model_copy(update={"model": recipe.model}).write(draft)
    return FittedFolder(recipe.model, size, manifest.shards)
