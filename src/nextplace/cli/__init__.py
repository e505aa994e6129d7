"""The `nextplace` command. Each command imports what it needs only when it runs."""

import atexit
import gc
import io
import logging
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from nextplace.cli.demo import demo
from nextplace.cli.download import download
from nextplace.cli.evaluate import evaluate
from nextplace.cli.fit import fit
from nextplace.cli.forecast import audience, footfall, when
from nextplace.cli.inspect import inspect
from nextplace.cli.models import models
from nextplace.cli.predict import predict
from nextplace.cli.remove import expire, forget, remove
from nextplace.cli.reproduce import reproduce
from nextplace.cli.score import score
from nextplace.cli.serve import serve
from nextplace.cli.simulate import simulate
from nextplace.cli.tune import tune
from nextplace.cli.update import update
from nextplace.errors import NextplaceError, in_command

app = typer.Typer(
    help="Predict where people go next, when, and how many will come, from a log of visits.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

COMMANDS: list[Callable[..., None]] = [
    demo,
    inspect,
    fit,
    predict,
    when,
    audience,
    footfall,
    score,
    update,
    remove,
    expire,
    forget,
    serve,
    evaluate,
    reproduce,
    tune,
    simulate,
    download,
    models,
]
for command in COMMANDS:
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        from nextplace import __version__

        print(f"nextplace {__version__}")
        raise typer.Exit


@app.callback()
def _before_any(
    context: typer.Context,
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    token = in_command.set(True)
    context.call_on_close(lambda: in_command.reset(token))


def main() -> None:
    # Searching the libraries' objects for garbage, as they load and at exit, is a quarter of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    logging.basicConfig(format="%(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):  # CSV and JSON bypass this, and stay exact
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (NextplaceError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
