"""The routes of the service."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from fastapi import Body, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from nextplace import __version__
from nextplace.errors import NextplaceError
from nextplace.predictor.fitted import UnknownUserError
from nextplace.predictor.options import PredictOptions
from nextplace.predictor.store import StoreError
from nextplace.readers import as_id
from nextplace.server import schemas, views
from nextplace.server.guard import Guard
from nextplace.server.metrics import Measuring, Metrics
from nextplace.server.schemas import (
    Added,
    Answer,
    Health,
    NewCheckins,
    PredictBody,
    PredictRequest,
    Problem,
    Removed,
)
from nextplace.server.service import Service

_STATIC = Path(__file__).with_name("static")
_HEALTH_WAIT_SECONDS = 0.5
Degrees = Annotated[float, Query(allow_inf_nan=False)]


def create_app(model: Path, token: str | None = None) -> FastAPI:
    """The service for a saved model. With no token it answers only to loopback names."""
    metrics = Metrics()
    service = Service(model, metrics)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    service.warm_up()
    app = FastAPIOffline(
        title="nextplace",
        summary="Predict where a person goes next. The map is at /.",
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        static_url="/static/docs",
        swagger_ui_parameters={"validatorUrl": None},  # its default is a third party's server
        # Guard checks the token. This only tells the OpenAPI page to ask for it.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [],
        responses={"4XX": {"model": Problem, "description": "A refusal that names its cause"}},
        exception_handlers={RequestValidationError: _invalid, NextplaceError: _refused},
    )
    app.add_middleware(Guard, token=token)
    app.add_middleware(Measuring, metrics=metrics)
    _add_api(app, service, metrics)
    _add_map(app, service)
    return app


def _add_api(app: FastAPI, service: Service, metrics: Metrics) -> None:
    @app.post("/predict", response_model=Answer | list[Answer])
    async def predict(body: Annotated[PredictBody, Body()]) -> Response:
        """The likeliest next places. An array of questions gets an array of answers."""
        _check_size([body] if isinstance(body, PredictRequest) else body)
        if isinstance(body, PredictRequest):
            return JSONResponse(await service.run(service.predict, body))
        answers = []
        for number, question in enumerate(body):  # one at a time, so that other clients get their turns
            try:
                answers.append(await service.run(service.predict, question))
            except NextplaceError as error:
                raise type(error)(f"[{number}]: {error}") from error
        return JSONResponse(answers)

    @app.post("/checkins")
    async def add_checkins(rows: Annotated[NewCheckins, Body()]) -> Added:
        """Store all of these check-ins or none. They are on disk before the reply, and resending is safe."""
        result = await service.add(rows)
        metrics.added.inc(result.added)
        return result

    @app.delete("/users/{id:path}")
    async def forget_user(id: str) -> Removed:
        """Remove a user from memory and from every byte of the saved model."""
        return await service.run(service.forget, as_id(id))

    @app.get("/health")
    async def health() -> Health:
        """The model's name and size. While the model is busy, the last known ones."""
        try:
            return await asyncio.wait_for(service.run(service.health), _HEALTH_WAIT_SECONDS)
        except TimeoutError:
            return service.last_health

    @app.get("/metrics", response_class=Response)
    async def prometheus_metrics() -> Response:
        for name, size in (await health()).model_dump(include={"checkins", "users", "places"}).items():
            metrics.size.labels(name).set(size)
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _add_map(app: FastAPI, service: Service) -> None:
    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @app.get("/users", tags=["map"])
    async def find_users(containing: str = "") -> list[dict[str, Any]]:
        """The most active users whose ids contain a text."""
        return await service.look(views.users, containing)

    @app.get("/history", tags=["map"])
    async def recent_history(
        user: schemas.Id, at: schemas.TimeOrNow | None = None, as_of: schemas.TimeOrNow | None = None
    ) -> dict[str, Any]:
        """A user's latest check-ins, as a question with these times sees them."""
        return await service.look(views.history, user, PredictOptions.parse(at, as_of=as_of))

    @app.get("/places", tags=["map"])
    async def places_in(south: Degrees, west: Degrees, north: Degrees, east: Degrees) -> list[list[float]]:
        """The positions of the busiest places in a box."""
        return await service.look(views.places, south, west, north, east)

    app.mount("/static/leaflet", StaticFiles(directory=str(files("xstatic.pkg.leaflet") / "data")))
    app.mount("/static", StaticFiles(directory=_STATIC))


def _check_size(questions: list[PredictRequest]) -> None:
    if sum(each.people for each in questions) > schemas.MAX_QUERIES:
        raise NextplaceError(f"user: one request may ask about at most {schemas.MAX_QUERIES:,} people.")
    if sum(each.people * each.k for each in questions) > schemas.MAX_PREDICTIONS:
        raise NextplaceError(f"k: one request may ask for at most {schemas.MAX_PREDICTIONS:,} places in all.")


async def _invalid(_: Request, error: Any) -> Response:
    faults = error.errors()[:5]
    if faults[0]["type"] == "json_invalid":
        return JSONResponse({"detail": f"body: not valid JSON at character {faults[0]['loc'][1]}."}, 400)
    causes = (
        f"{schemas.field_of(fault['loc'])}: {fault['msg'].removeprefix('Value error, ').rstrip('.')[:300]}."
        for fault in faults
    )
    return _problem(" ".join(causes), 422)


async def _refused(_: Request, error: Any) -> Response:
    status = 503 if isinstance(error, StoreError) else 404 if isinstance(error, UnknownUserError) else 422
    return _problem(str(error), status)


def _problem(detail: str, status: int) -> Response:
    """JSON can carry half of a surrogate pair, which UTF-8 cannot, and a detail may quote it."""
    return JSONResponse({"detail": detail.encode(errors="backslashreplace").decode()}, status)
