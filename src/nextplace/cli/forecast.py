"""`nextplace when`, `audience` and `footfall`"""

from pathlib import Path
from typing import Annotated

import typer

from nextplace.cli.delivery import FORMATS, Output, check_output, deliver
from nextplace.cli.options import AsJson, Ray, ReadFlags, with_reading
from nextplace.cli.predict import AsOf, Categories, Everyone, Near, RadiusKm, check_whom, read_history
from nextplace.cli.saved import SavedModel, to_ask

_TIME = "{:%a %Y-%m-%d %H:%M}"
WHEN_FORMATS = (
    FORMATS
    | dict.fromkeys(("median", "low", "high"), _TIME)
    | dict.fromkeys(("within_hour", "within_day", "within_week"), "{:.1%}")
)
FOOTFALL_FORMATS = FORMATS | {"start": _TIME, "visits": "{:.2f}", "low": "{}", "high": "{}"}

Horizon = Annotated[str, typer.Option(metavar="SPAN", help="How far ahead to look, from 1h to 30d.")]
PlaceIds = Annotated[
    list[str] | None, typer.Option("--place", metavar="ID", help="This place. Repeat it for more.")
]


@with_reading
def when(
    model: SavedModel,
    reading: ReadFlags,
    user: Annotated[str | None, typer.Option(metavar="ID", help="Answer for this user.")] = None,
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Answer from these check-ins, without storing them.")
    ] = None,
    everyone: Everyone = False,
    as_of: AsOf = None,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Say when the next check-in comes, with an 80% interval, on the user's own clock."""
    check_whom(user, history, everyone, reading)
    check_output(output, [model, history], as_json)
    predictor = to_ask(model)
    table = predictor.when(user, as_of=as_of, history=read_history(predictor, user, history, reading))
    deliver([table], output, as_json, WHEN_FORMATS)


def audience(
    model: SavedModel,
    horizon: Horizon,
    place: PlaceIds = None,
    category: Categories = None,
    near: Near = None,
    radius_km: RadiusKm = None,
    n: Annotated[int, typer.Option("-n", metavar="N", help="How many people to list.")] = 100,
    new_only: Annotated[bool, typer.Option("--new-only", help="Only people who have never been.")] = False,
    as_of: AsOf = None,
    output: Output = None,
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """List the people likeliest to visit a place, a category or an area within the horizon."""
    check_output(output, [model], as_json)
    from nextplace import on_ray

    predictor = to_ask(model)
    with on_ray(ray, "cpu"):
        table = predictor.audience(
            place or None,
            horizon=horizon,
            n=n,
            category=category or None,
            near=near,
            radius_km=radius_km,
            new_only=new_only,
            as_of=as_of,
        )
    deliver([table], output, as_json)


def footfall(
    model: SavedModel,
    horizon: Horizon,
    every: Annotated[
        str | None,
        typer.Option(metavar="SPAN", help="The length of a period.  [default: 1d for whole days, else 1h]"),
    ] = None,
    place: PlaceIds = None,
    category: Categories = None,
    near: Near = None,
    radius_km: RadiusKm = None,
    by: Annotated[str, typer.Option(metavar="place|category", help="What to count visits for.")] = "place",
    as_of: AsOf = None,
    output: Output = None,
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """Forecast the visits to each place or category by hour or day, with an 80% interval."""
    check_output(output, [model], as_json)
    from nextplace import on_ray

    tables = to_ask(model).footfall_batches(
        horizon,
        every,
        place=place or None,
        category=category or None,
        near=near,
        radius_km=radius_km,
        by=by,
        as_of=as_of,
    )
    with on_ray(ray, "cpu"):
        deliver(tables, output, as_json, FOOTFALL_FORMATS)
