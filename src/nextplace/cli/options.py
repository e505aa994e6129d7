"""Arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextplace.errors import NextplaceError
from nextplace.models import checked_device

if TYPE_CHECKING:
    from nextplace.data.checkins import Checkins

Files = Annotated[
    list[Path],
    typer.Argument(metavar="FILE...", help="Check-ins: files, folders or archives, or - for standard input."),
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the model.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seed of every random choice.")]
Device = Annotated[
    str,
    typer.Option(
        metavar="D", callback=checked_device, help="Where a neural model trains: auto, cpu, cuda or cuda:1."
    ),
]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over Ray: HOST:PORT, or local.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def pairs(texts: Sequence[str] | None, option: str = "--set") -> dict[str, str]:
    """The KEY=VALUE arguments of a repeatable option."""
    found = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise NextplaceError(f"{option} takes KEY=VALUE, not {text!r}.")
        found[key.strip()] = value.strip()
    return found


@dataclass(frozen=True)
class ReadFlags:
    """How to read check-ins. `with_reading` turns each field into an option."""

    friends: Annotated[Path | None, typer.Option(metavar="FILE", help="Friendships: user, friend.")] = None
    places: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A place list: place, lat, lon, category, name, closed."),
    ] = None
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE=NAME", help="Say which column holds what, as in user=customer."),
    ] = None
    place_column: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=NAME", help="The same for the place list.")
    ] = None
    timezone: Annotated[
        str | None,
        typer.Option(metavar="ZONE", help="The zone of times that have none, such as UTC or Asia/Tokyo."),
    ] = None
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How to read dates such as 01/02/2024.")
    ] = None
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The encoding of text files, such as cp1250.")
    ] = None
    positions: Annotated[
        str | None,
        typer.Option(metavar="track|visits", help="What rows with a position and no place are."),
    ] = None
    merge_minutes: Annotated[
        float | None,
        typer.Option(
            metavar="N", help="Make one visit of repeats of a place that are at most N minutes apart."
        ),
    ] = None
    box: Annotated[
        str | None, typer.Option(metavar="SOUTH,WEST,NORTH,EAST", help="Keep only the places in this box.")
    ] = None
    within: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep only the places in this GeoJSON polygon.")
    ] = None

    @property
    def keywords(self) -> dict[str, Any]:
        """The options as `read`, `read_later` and `inspect` take them."""
        return {
            "friends": self.friends,
            "places": self.places,
            "columns": pairs(self.column, "--column"),
            "timezone": self.timezone,
            "day_first": self.day_first,
            "place_columns": pairs(self.place_column, "--place-column"),
            "encoding": self.encoding,
            "positions": self.positions,
            "merge_minutes": self.merge_minutes,
        }

    def read(self, files: Path | Sequence[Path]) -> "Checkins":
        from nextplace.readers import read

        return self.cut(read(files, **self.keywords))

    def describe(self, files: Path | Sequence[Path]) -> str:
        """The files, and how they are read, for a report to name."""
        from nextplace.evaluation.setup import file_names, listed

        given = {
            key: " ".join(value)
            if isinstance(value, list)
            else file_names(value)
            if isinstance(value, Path)
            else value
            for key, value in vars(self).items()
            if value not in (None, [])
        }
        return file_names(files) + (f" ({listed(given)})" if given else "")

    @property
    def area(self) -> "Callable[[Checkins], Checkins] | None":
        return None if self.box is None and self.within is None else self.cut

    def cut(self, checkins: "Checkins") -> "Checkins":
        """The part of a log that `--box` and `--within` ask for."""
        if self.area is None:
            return checkins
        from nextplace.data.cities import cut

        return cut(checkins, box=self.box, within=self.within)


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `ReadFlags`, gathered into its parameter `reading`."""
    shared = inspect.signature(ReadFlags).parameters
    own = [each for name, each in inspect.signature(command).parameters.items() if name != "reading"]

    @functools.wraps(command)
    def gathering(**arguments: Any) -> None:
        reading = ReadFlags(**{name: arguments.pop(name) for name in shared})
        command(reading=reading, **arguments)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
    gathering.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathering.__annotations__ = {each.name: each.annotation for each in parameters}
    return gathering
