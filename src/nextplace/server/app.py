"""The routes of the service."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import Body, Depends, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect

from nextplace import __version__
from nextplace.errors import NextplaceError
from nextplace.predictor.answers import records
from nextplace.predictor.formats import feature
from nextplace.predictor.store import StoreError, UnknownUserError
from nextplace.readers import as_id
from nextplace.server import schemas
from nextplace.server.guard import Guard
from nextplace.server.map_routes import add_map
from nextplace.server.metrics import Measuring, Metrics
from nextplace.server.schemas import (
    Added,
    Answer,
    Expiry,
    Health,
    NewCheckins,
    Place,
    PlaceFacts,
    PredictBody,
    PredictionFeatures,
    PredictRequest,
    Problem,
    RemovalBody,
    RemovedCounts,
)
from nextplace.server.service import Reply, Service
from nextplace.util.arrays import Arrays

_HEALTH_WAIT_SECONDS = 0.5
_SMALL_BODY_BYTES = 2048
_SMALL_ANSWER_ROWS = 1000
_PROBLEM = {"content": {"application/json": {"schema": Problem.model_json_schema()}}}


class OffloadingRoute(APIRoute):
    """FastAPI checks a body on the event loop, where a large one would hold up every other request.

    It also ignores an unknown field of the query, which would widen a removal that was meant to be narrow.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, known = super().get_route_handler(), {each.alias for each in self.dependant.query_params}

        async def handle_aside(request: Request) -> Response:
            if request.method != "GET" and (unknown := request.query_params.keys() - known):
                return _problem(f"{min(unknown)[:80]}: this route takes no such field in its query.", 422)
            try:
                body = await request.body()
            except ClientDisconnect:
                return _problem("body: the client left before it was all sent.", 400)
            if len(body) <= _SMALL_BODY_BYTES:
                return await handle(request)
            return await run_in_threadpool(lambda: asyncio.run(handle(request)))

        return handle_aside


def create_app(model: Path, token: str | None = None) -> FastAPI:
    """The service for a saved model. With no token it answers only this account, under loopback names."""
    metrics = Metrics()
    service = Service(model, metrics)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    service.warm_up()
    app = FastAPIOffline(
        title="nextplace",
        summary="Predict where people go next, when, and how many will come. The map is at /.",
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        static_url="/static/docs",
        swagger_ui_parameters={"validatorUrl": None},  # its default is a third party's server
        # Guard checks the token. This only tells the OpenAPI page to ask for it.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [],
        responses={
            "4XX": {"description": "A refusal that names its cause", **_PROBLEM},
            "503": {"description": "The model's file cannot be read or written", **_PROBLEM},
        },
        exception_handlers={RequestValidationError: _invalid, NextplaceError: _refused},
    )
    app.router.route_class = OffloadingRoute
    app.add_middleware(Guard, token=token)
    app.add_middleware(Measuring, metrics=metrics)
    _add_questions(app, service)
    _add_api(app, service, metrics)
    add_map(app, service)
    return app


def _add_questions(app: FastAPI, service: Service) -> None:
    @app.post("/predict", response_model=Answer | PredictionFeatures | list[Answer | PredictionFeatures])
    async def predict(body: Annotated[PredictBody, Body()]) -> Response:
        """The likeliest next places. An array of questions gets an array of answers."""
        _check_size([body] if isinstance(body, PredictRequest) else body)
        if isinstance(body, PredictRequest):
            return _json(await answer(body))
        answers = []
        for number, question in enumerate(body):  # one at a time, so that other clients get their turns
            try:
                answers.append(await answer(question))
            except NextplaceError as error:
                raise type(error)(f"[{number}]: {error}") from error
        return _json(f"[{','.join(answers)}]")

    async def answer(question: PredictRequest) -> str:
        return await _encoded(await service.predict(question), question.format == "geojson")

    @app.post("/when", response_model=schemas.WhenAnswer)
    async def when(question: schemas.WhenRequest) -> Response:
        """When each user's next check-in comes, with an 80% interval."""
        _check_people(question.people)
        return _json(await _encoded(await service.when(question)))

    @app.post("/audience", response_model=schemas.AudienceAnswer)
    async def audience(question: schemas.AudienceRequest) -> Response:
        """The people likeliest to visit a place, a category or an area within the horizon."""
        return _json(await _encoded(await service.audience(question)))

    @app.post("/footfall", response_model=schemas.FootfallAnswer | schemas.FootfallFeatures)
    async def footfall(question: schemas.FootfallRequest) -> Response:
        """The visits expected at each place or category in each period, with an 80% interval."""
        return _json(await _encoded(await service.footfall(question), question.format == "geojson"))


def _add_api(app: FastAPI, service: Service, metrics: Metrics) -> None:
    @app.post("/checkins")
    async def add_checkins(rows: Annotated[NewCheckins, Body()]) -> Added:
        """Store all of these check-ins or none. They are on disk before the reply, and resending is safe.

        **The example is really stored.** To undo it, send the same body to `DELETE /checkins`.
        """
        result = await service.add(rows)
        metrics.added.inc(result.added)
        return result

    @app.delete("/checkins")
    async def remove_checkins(
        body: Annotated[RemovalBody | None, Body(examples=[[schemas.EXAMPLE_CHECKIN]])] = None,
        before: schemas.TimeOrNow | None = None,
        older_than: str | None = None,
    ) -> RemovedCounts:
        """Remove these rows, or expire old ones, from memory and from every byte of the saved model.

        The example undoes that of `POST /checkins`.
        """
        if (body is None) == (before is None and older_than is None):
            raise NextplaceError("Give an array of rows as the body, or one of before and older_than.")
        if isinstance(body, list):
            return RemovedCounts(**(await service.remove(body))._asdict())
        return RemovedCounts(
            **(await service.expire(body or Expiry(before=before, older_than=older_than)))._asdict()
        )

    @app.delete("/users/{id:path}")
    async def forget_user(id: str) -> RemovedCounts:
        """Remove a user from memory and from every byte of the saved model."""
        return RemovedCounts(**(await service.forget(as_id(id)))._asdict())

    @app.put("/places/{id:path}")
    async def put_place(id: schemas.Id, facts: PlaceFacts) -> Place:
        """Add, rename, move, close or reopen a place, as a place list does."""
        return Place(**await service.put_place(id, facts))

    @app.get("/health")
    async def health() -> Health:
        """The model's name and size. While the model is busy, the last known ones."""
        try:
            return await asyncio.wait_for(service.run(service.health), _HEALTH_WAIT_SECONDS)
        except TimeoutError:
            return service.last_health

    @app.get("/metrics", response_class=PlainTextResponse)
    async def prometheus_metrics() -> Response:
        """Counters of requests and of live accuracy, in the text format of Prometheus."""
        for name, size in (await health()).model_dump(include={"checkins", "users", "places"}).items():
            metrics.size.labels(name).set(size)
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _json(text: str) -> Response:
    return Response(text, media_type="application/json")


async def _encoded(reply: Reply, geojson: bool = False) -> str:
    if sum(map(_length, reply[0])) <= _SMALL_ANSWER_ROWS:
        return _as_json(*reply, geojson)
    return await run_in_threadpool(_as_json, *reply, geojson)


def _length(columns: Arrays) -> int:
    return len(next(iter(columns.values())))


def _as_json(parts: list[Arrays], notices: list[str], geojson: bool) -> str:
    """A few rows are encoded at a time, since `json` lets no other thread run meanwhile."""
    pieces = []
    for part in parts:
        for start in range(0, _length(part), _SMALL_ANSWER_ROWS):
            rows = records({name: each[start : start + _SMALL_ANSWER_ROWS] for name, each in part.items()})
            pieces.append(
                json.dumps(list(map(feature, rows)) if geojson else rows, separators=(",", ":"))[1:-1]
            )
    opening = '"type":"FeatureCollection","features"' if geojson else '"predictions"'
    return f'{{{opening}:[{",".join(pieces)}],"notices":{json.dumps(notices)}}}'


def _check_people(people: int) -> None:
    if people > schemas.MAX_QUERIES:
        raise NextplaceError(f"user: one request may ask about at most {schemas.MAX_QUERIES:,} people.")


def _check_size(questions: list[PredictRequest]) -> None:
    _check_people(sum(each.people for each in questions))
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
