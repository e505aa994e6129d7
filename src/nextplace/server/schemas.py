"""The bodies of requests and replies, and their limits."""

from datetime import datetime
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, Tag, model_validator

from nextplace.predictor.audiences import DEFAULT_N, AudienceOptions
from nextplace.predictor.footfalls import FootfallOptions
from nextplace.predictor.given_dates import given_time
from nextplace.predictor.options import DEFAULT_K, MAX_K, PredictOptions
from nextplace.predictor.question_times import is_now
from nextplace.readers import as_id

MAX_BODY_BYTES = 4 << 20
MAX_ROWS = 10_000
MAX_QUERIES = 1000
MAX_PREDICTIONS = 100_000
MAX_AUDIENCE = 10_000
MAX_TEXT = 1000

EXAMPLE_CHECKIN: dict[str, Any] = {"user": "alice", "place": "cafe", "time": "2024-05-03T18:30:00Z"}

Row = TypeVar("Row")
ONE, MANY = "(one)", "(many)"
_BY_SHAPE = Discriminator(lambda value: MANY if isinstance(value, list) else ONE)


def _scalar(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value != value:
        raise ValueError("Input should be text or a number")
    return value


def _time_or_now(value: Any) -> Any:
    if not is_now(value):
        given_time(_scalar(value))
    return value


def _within_limit(rows: Any) -> Any:
    """pydantic would check every row before it counted them."""
    if isinstance(rows, list) and len(rows) > MAX_ROWS:
        raise ValueError(f"List should have at most {MAX_ROWS} items, not {len(rows)}. Send smaller batches")
    return rows


def _several(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _check_position(lat: float | None, lon: float | None) -> None:
    if (lat is None) != (lon is None):
        raise ValueError("lat and lon go together")


def _pair(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


Id = Annotated[
    str,
    Field(min_length=1, max_length=MAX_TEXT),
    BeforeValidator(lambda value: as_id(_scalar(value)), json_schema_input_type=str | int),
]
Text = Annotated[str, Field(max_length=MAX_TEXT, coerce_numbers_to_str=True)]
Time = Annotated[Annotated[str, Field(max_length=MAX_TEXT)] | int | float, BeforeValidator(_scalar)]
"""A request's times are read together, later."""
TimeOrNow = Annotated[str | int | float, BeforeValidator(_time_or_now)]
Latitude = Annotated[float, Field(ge=-90, le=90), BeforeValidator(_scalar)]
Longitude = Annotated[float, Field(ge=-180, le=180), BeforeValidator(_scalar)]
Position = Annotated[tuple[Latitude, Longitude], BeforeValidator(_pair)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Visit(Strict):
    """A row of a raw history."""

    user: Id | None = None
    place: Id | None = None
    """Needed, unless the model was fitted on positions alone."""
    time: Time
    """ISO 8601 or seconds since 1970. With no zone, it is read as the model's own files were."""
    end: Time | None = None
    """When the stay ended, if that is known."""
    lat: Latitude | None = None
    lon: Longitude | None = None
    accuracy: Annotated[float, Field(ge=0), BeforeValidator(_scalar)] | None = None
    """Of a GPS fix, in metres."""
    category: Text | None = None
    name: Text | None = None
    utc_offset_minutes: Annotated[int, Field(ge=-18 * 60, le=18 * 60)] | None = None

    @model_validator(mode="after")
    def _says_where(self) -> Self:
        _check_position(self.lat, self.lon)
        if self.place is None and self.lat is None:
            raise ValueError("place is required")
        return self


class Checkin(Visit):
    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE_CHECKIN]})
    user: Id


Ids = Annotated[list[Id], Field(max_length=MAX_PREDICTIONS, fail_fast=True)]
OneOrMoreIds = Annotated[Annotated[Id, Tag(ONE)] | Annotated[Ids, Tag(MANY)], _BY_SHAPE]
Categories = Annotated[
    list[Text],
    Field(max_length=MAX_QUERIES, fail_fast=True),
    BeforeValidator(_several, json_schema_input_type=str | list[str]),
]
History = Annotated[list[Visit], Field(max_length=MAX_ROWS, fail_fast=True), BeforeValidator(_within_limit)]
NewCheckins = Annotated[
    list[Checkin], Field(max_length=MAX_ROWS, fail_fast=True), BeforeValidator(_within_limit)
]


class Expiry(Strict):
    """Give one of the two."""

    before: TimeOrNow | None = None
    """With no zone, it is read on each check-in's own clock."""
    older_than: Text | None = None
    """An age by the wall clock, such as `400d`."""


RemovalBody = Annotated[Annotated[Expiry, Tag(ONE)] | Annotated[NewCheckins, Tag(MANY)], _BY_SHAPE]


class PlaceFacts(Strict):
    """What is left out stays as it is."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "Corner Cafe"}]})

    lat: Latitude | None = None
    lon: Longitude | None = None
    category: Text | None = None
    name: Text | None = None
    closed: bool | None = None
    """A closed place is in no answer, and its check-ins still count."""

    @model_validator(mode="after")
    def _whole_position(self) -> Self:
        _check_position(self.lat, self.lon)
        return self


class AboutPeople(Strict):
    user: OneOrMoreIds | None = None
    """One id, or a list of them."""
    history: History | None = None
    """Check-ins to predict from. They are not stored."""
    as_of: TimeOrNow | None = None
    """When the question is asked: a time, or `now`. By default, at the log's end."""

    def options(self) -> PredictOptions:
        return PredictOptions.parse(**self.model_dump(exclude={"user", "history", "format"}))

    @property
    def people(self) -> int:
        if isinstance(self.user, list):
            return max(len(self.user), 1)
        return len({visit.user for visit in self.history or ()}) or 1


class PredictRequest(AboutPeople):
    """With neither `user` nor `history`, the answer is for a stranger."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "alice", "k": 5, "explain": True}]})

    horizon: Text | None = None
    """From `1h` to `30d`. Probabilities are then of at least one visit within it. It cannot go with `at`."""
    at: TimeOrNow | None = None
    """When the next visit happens. With no zone, this and `as_of` are read on the user's own clock."""
    here: Position | None = None
    """Latitude and longitude. Answer as if the user had just checked in there. It is not stored."""
    k: int = Field(DEFAULT_K, ge=1, le=MAX_K, strict=True)
    new_only: bool = False
    """Leave out the places that the user has visited."""
    near: Position | None = None
    """Latitude and longitude. Only places within `radius_km` of it are listed."""
    radius_km: Annotated[float, Field(gt=0)] | None = None
    among: Ids | None = None
    """Ids of the only places to list."""
    category: Categories | None = None
    """A category or a list of them, in any letter case. Only their places are listed."""
    exclude: Ids | None = None
    """Ids of places to leave out."""
    explain: bool = False
    """Give a reason for each place."""
    format: Literal["json", "geojson"] = "json"


_Several = Annotated[list[PredictRequest], Field(max_length=MAX_QUERIES, fail_fast=True)]
PredictBody = Annotated[Annotated[PredictRequest, Tag(ONE)] | Annotated[_Several, Tag(MANY)], _BY_SHAPE]


class WhenRequest(AboutPeople):
    """Give `user`, `history` or both."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "alice"}]})

    @model_validator(mode="after")
    def _says_who(self) -> Self:
        if self.user is None and self.history is None:
            raise ValueError("give user or history")
        return self


class AboutPlaces(Strict):
    model_config = ConfigDict(json_schema_extra={"examples": [{"place": "cafe", "horizon": "7d"}]})

    horizon: Text
    """How far ahead to look, from `1h` to `30d`."""
    place: OneOrMoreIds | None = None
    """One id, or a list of them. A place must pass all of `place`, `category` and `near` that are given."""
    category: Categories | None = None
    """A category or a list of them, in any letter case."""
    near: Position | None = None
    """Latitude and longitude, with `radius_km`."""
    radius_km: Annotated[float, Field(gt=0)] | None = None
    as_of: TimeOrNow | None = None
    """When the question is asked: a time, or `now`. By default, at the log's end."""


class AudienceRequest(AboutPlaces):
    n: int = Field(DEFAULT_N, ge=1, le=MAX_AUDIENCE, strict=True)
    new_only: bool = False
    """List only people who have never been to any of the places."""

    def options(self) -> AudienceOptions:
        return AudienceOptions.parse(**self.model_dump())


class FootfallRequest(AboutPlaces):
    every: Text | None = None
    """The length of a period. By default `1d` if the horizon is whole days, and else `1h`."""
    by: Literal["place", "category"] = "place"
    format: Literal["json", "geojson"] = "json"

    def options(self) -> FootfallOptions:
        return FootfallOptions.parse(**self.model_dump(exclude={"format"}))


class Prediction(BaseModel):
    user: str | None
    rank: int
    place: str
    probability: float
    lat: float | None = None
    lon: float | None = None
    category: str | None = None
    name: str | None = None
    reason: str | None = None


class Answer(BaseModel):
    predictions: list[Prediction]
    notices: list[str]


class NextCheckin(BaseModel):
    """Times are on the user's clock, and null if their chance is never reached."""

    user: str | None
    median: datetime | None
    low: datetime | None
    high: datetime | None
    within_hour: float
    within_day: float
    within_week: float
    utc_offset_minutes: int


class WhenAnswer(BaseModel):
    predictions: list[NextCheckin]
    notices: list[str]


class LikelyVisitor(BaseModel):
    user: str
    rank: int
    probability: float


class AudienceAnswer(BaseModel):
    predictions: list[LikelyVisitor]
    notices: list[str]


class PeriodVisits(BaseModel):
    """Of a place or, with no `place`, of a category. `start` is on the local clock."""

    place: str | None = None
    start: datetime
    visits: float
    low: int
    high: int
    utc_offset_minutes: int
    lat: float | None = None
    lon: float | None = None
    category: str | None = None
    name: str | None = None


class FootfallAnswer(BaseModel):
    predictions: list[PeriodVisits]
    notices: list[str]


class Point(BaseModel):
    """Longitude, then latitude."""

    type: Literal["Point"]
    coordinates: tuple[float, float]


class Feature(BaseModel, Generic[Row]):
    """`properties` is a row less its `lat` and `lon`."""

    type: Literal["Feature"]
    geometry: Point | None
    properties: Row


class Features(BaseModel, Generic[Row]):
    type: Literal["FeatureCollection"]
    features: list[Feature[Row]]
    notices: list[str]


class PredictionFeatures(Features[Prediction]):
    """The answer in the format `geojson`."""


class FootfallFeatures(Features[PeriodVisits]):
    """The answer in the format `geojson`."""


class Added(BaseModel):
    added: int
    duplicates: int


class Place(PlaceFacts):
    place: str


class RemovedCounts(BaseModel):
    checkins: int
    users: int
    friendships: int
    places: int
    remains: str


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    model: str
    checkins: int
    users: int
    places: int


class Problem(BaseModel):
    detail: str


def field_of(location: tuple[int | str, ...]) -> str:
    """Where in a request pydantic found a fault, as in `[2].history[0].time`."""
    parts = [part for part in location[1:] if part not in (ONE, MANY, "constrained-str", "int", "float")]
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:80]}" for part in parts)
    return path.removeprefix(".") or str(location[0])
