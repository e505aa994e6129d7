"""The map's page, the routes that only it needs, and their replies."""

from datetime import datetime
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Query, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

from nextplace.errors import NextplaceError
from nextplace.predictor.options import PredictOptions, wall_clock
from nextplace.predictor.question_times import GivenTimes
from nextplace.server import views
from nextplace.server.schemas import Health, Id, Text, TimeOrNow
from nextplace.server.service import Service

_STATIC = Path(__file__).with_name("static")
Degrees = Annotated[float, Query(allow_inf_nan=False)]
OptionalDegrees = Annotated[float | None, Query(allow_inf_nan=False)]


class Overview(Health):
    """`revision` changes with a refit or a removal, and not with new check-ins."""

    forecasts: bool
    end: datetime | None
    revision: str


class MatchingUser(BaseModel):
    user: str
    checkins: int


class DescribedPlace(BaseModel):
    place: str
    lat: float | None = None
    lon: float | None = None
    category: str | None = None
    name: str | None = None


class MatchingPlace(DescribedPlace):
    checkins: int


class PastVisit(DescribedPlace):
    local_time: datetime


class RecentHistory(BaseModel):
    """`checkins` counts them all, and `visits` has the latest, oldest first."""

    checkins: int
    visits: list[PastVisit]


class CityHour(BaseModel):
    """`start` is on the clock of the busiest place."""

    start: datetime
    visits: float


class BusyPlace(DescribedPlace):
    """`visits` has a number for each hour."""

    visits: list[float]


class CityDay(BaseModel):
    hours: list[CityHour]
    places: list[BusyPlace]
    notices: list[str]


async def _box(
    south: OptionalDegrees = None,
    west: OptionalDegrees = None,
    north: OptionalDegrees = None,
    east: OptionalDegrees = None,
) -> views.Box | None:
    edges = [each for each in (south, west, north, east) if each is not None]
    if 0 < len(edges) < 4:
        raise NextplaceError("Give all of south, west, north and east, or none.")
    return views.Box(*edges) if edges else None


OptionalBox = Annotated[views.Box | None, Depends(_box)]


def add_map(app: FastAPI, service: Service) -> None:
    view = partial(app.get, tags=["map"], response_model_exclude_unset=True)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @view("/overview", response_model=Overview)
    async def overview() -> Any:
        """The model's name and size, whether it forecasts, and the local time of the log's end."""
        return (await service.run(service.health)).model_dump() | await service.look(views.overview)

    @view("/users", response_model=list[MatchingUser])
    async def find_users(containing: Text = "") -> Any:
        """The users whose ids contain a text: the closest matches first, then the most active."""
        return await service.look(views.users, containing, user=containing)

    @view("/history", response_model=RecentHistory)
    async def recent_history(user: Id, at: TimeOrNow | None = None, as_of: TimeOrNow | None = None) -> Any:
        """A user's latest check-ins, as a question with these times sees them."""
        return await service.look(views.history, user, PredictOptions.parse(at, as_of=as_of), user=user)

    @view("/places", response_model=list[tuple[float, float]])
    async def places_in(south: Degrees, west: Degrees, north: Degrees, east: Degrees) -> Any:
        """The latitude and longitude of the busiest places in a box."""
        return await service.look(
            views.places, south, west, north, east, box=views.Box(south, west, north, east)
        )

    @view("/search", response_model=list[MatchingPlace])
    async def find_places(box: OptionalBox, containing: Text = "") -> Any:
        """Places by name, category or id, anywhere or in a box: the closest matches, then the busiest."""
        return await service.look(views.matching_places, containing, box, box=box)

    @view("/city", response_model=CityDay)
    async def city_footfall(box: OptionalBox, as_of: TimeOrNow | None = None) -> Any:
        """The visits expected in each of the next 24 hours, at all places or at those in a box."""
        return await service.look(views.city, GivenTimes.of(as_of, wall_clock()), box, box=box)

    app.mount("/static/leaflet", StaticFiles(directory=str(files("xstatic.pkg.leaflet") / "data")))
    app.mount("/static", StaticFiles(directory=_STATIC))
