"""`nextplace tune`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from nextplace.cli.evaluate import PROTOCOLS, NewOnly, TestFrom, TimeKnown
from nextplace.cli.options import AsJson, Device, Files, Ray, ReadFlags, Seed, Settings, pairs, with_reading
from nextplace.cli.outputs import check_outputs


@with_reading
def tune(
    files: Files,
    reading: ReadFlags,
    model: Annotated[str, typer.Option(metavar="NAME", help="The model to tune.")] = "ranker",
    protocol: Annotated[str, typer.Option(metavar="NAME", help=PROTOCOLS)] = "chronological",
    test_from: TestFrom = None,
    time_known: TimeKnown = False,
    new_only: NewOnly = False,
    metric: Annotated[
        str, typer.Option(metavar="NAME", help="What to raise: mrr, acc@1, ndcg@10, ...")
    ] = "mrr",
    minutes: Annotated[float, typer.Option(metavar="M", help="Start no trial after this long.")] = 10,
    trials: Annotated[
        int, typer.Option(metavar="N", help="Stop once the study holds this many trials.")
    ] = 100,
    parallel: Annotated[int, typer.Option(metavar="N", help="How many trials a cluster runs at once.")] = 4,
    study: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Where to save and resume. The default is nextplace-tune-MODEL.json."
        ),
    ] = None,
    settings: Settings = None,
    seed: Seed = 0,
    device: Device = "auto",
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """Search a model's settings on validation data. Run it again to resume."""
    from nextplace import on_ray
    from nextplace.experiments import tuning

    study = study or Path(f"nextplace-tune-{model}.json")
    check_outputs([study], files)
    checkins = reading.read(files)
    with on_ray(ray, device):
        found = tuning.tune(
            checkins,
            model,
            protocol=protocol,
            time_known=time_known,
            new_only=new_only,
            settings=pairs(settings),
            metric=metric,
            minutes=minutes,
            trials=trials,
            parallel=parallel,
            study=study,
            seed=seed,
            device=device,
            test_from=test_from,
        )
    summary = {"settings": found.settings, "score": found.best.score, **found.model_dump()}
    print(json.dumps(summary, indent=2) if as_json else found)
