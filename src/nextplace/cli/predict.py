"""`nextplace predict`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextplace.cli.delivery import Output, check_output, deliver
from nextplace.cli.options import AsJson, Ray, ReadFlags, with_reading
from nextplace.cli.saved import SavedModel, to_ask
from nextplace.errors import NextplaceError

if TYPE_CHECKING:
    from nextplace.data.checkins import Checkins
    from nextplace.predictor import Predictor

Everyone = Annotated[bool, typer.Option("--all", help="Predict for every user.")]
AsOf = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="When the question is asked, or now.  [default: the log's end]"),
]
Near = Annotated[str | None, typer.Option(metavar="LAT,LON", help="Only places near here.")]
RadiusKm = Annotated[float | None, typer.Option(metavar="R", help="How far --near reaches.")]
Categories = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Only places of this category. Repeat it for more.")
]


@with_reading
def predict(
    model: SavedModel,
    reading: ReadFlags,
    user: Annotated[str | None, typer.Option(metavar="ID", help="Predict for this user.")] = None,
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Predict from these check-ins, without storing them.")
    ] = None,
    everyone: Everyone = False,
    as_of: AsOf = None,
    horizon: Annotated[
        str | None,
        typer.Option(
            metavar="SPAN", help="Give the chance of at least one visit within this, from 1h to 30d."
        ),
    ] = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="When the visit happens; with no zone, on the user's own clock."),
    ] = None,
    here: Annotated[
        str | None, typer.Option(metavar="LAT,LON", help="As if the user had just checked in here.")
    ] = None,
    k: Annotated[int, typer.Option("-k", metavar="N", help="How many places to list, up to 1,000.")] = 10,
    new_only: Annotated[bool, typer.Option("--new-only", help="Only places new to the user.")] = False,
    near: Near = None,
    radius_km: RadiusKm = None,
    among: Annotated[Path | None, typer.Option(metavar="FILE", help="Only the places listed here.")] = None,
    category: Categories = None,
    exclude: Annotated[
        Path | None, typer.Option(metavar="FILE", help="None of the places listed here.")
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Give a reason for each place.")] = False,
    output: Output = None,
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """List the likeliest next places: as a table in a terminal, and as CSV in a pipe."""
    check_whom(user, history, everyone, reading)
    if ray is not None and not everyone:
        raise NextplaceError("--ray shares out the users, so it needs --all.")
    check_output(output, [model, history, among, exclude], as_json)

    from nextplace import on_ray
    from nextplace.util.writing import write_parts

    predictor = to_ask(model)
    options: dict[str, Any] = {"at": at, "k": k, "new_only": new_only, "near": near, "radius_km": radius_km}
    options |= {"as_of": as_of, "here": here, "among": among, "exclude": exclude, "explain": explain}
    options |= {"category": category or None, "horizon": horizon}
    if everyone:
        with on_ray(ray, "cpu"):
            if ray is not None and output is not None and output.suffix.lower() == ".parquet":
                write_parts(predictor.predict_batches(**options), output)
            else:
                deliver(predictor.predict_batches(**options), output, as_json)
        return
    options["history"] = read_history(predictor, user, history, reading)
    deliver([predictor.predict(user, **options)], output, as_json)


def check_whom(user: str | None, history: Path | None, everyone: bool, reading: ReadFlags) -> None:
    if everyone == (user is not None or history is not None):
        raise NextplaceError("Say whom to predict for, with one of --user ID, --history FILE and --all.")
    if history is None and reading != ReadFlags():
        raise NextplaceError("Options that say how to read a file need --history FILE.")


def read_history(
    predictor: "Predictor", user: str | None, history: Path | None, reading: ReadFlags
) -> "Checkins | None":
    if history is None:
        return None
    from nextplace.predictor import people
    from nextplace.predictor.options import as_ids

    users = None if user is None else as_ids(user)
    return people.read_history(predictor._shards, history, users, reading.keywords, reading.area)
