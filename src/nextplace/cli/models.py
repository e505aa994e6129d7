"""`nextplace models`."""

import json
from textwrap import fill
from typing import Annotated, Any

import typer

from nextplace.cli.options import AsJson

WIDTH = 100


def models(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Describe these models' settings in full.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the models: their sources, what they use and their settings."""
    from nextplace.models.description import describe, describe_all

    described = {name: describe(name) for name in names} if names else describe_all()
    if as_json:
        print(json.dumps(described, indent=2))
        return
    for name, model in described.items():
        print(f"{name}\n{_wrapped('source: ' + model['source'])}\n{_wrapped('uses: ' + model['uses'])}")
        defaults = {key: f"{key}={_value(setting['default'])}" for key, setting in model["settings"].items()}
        if names:
            print("  settings:")
            for key, setting in model["settings"].items():
                paper = f"  (preset=paper: {_value(setting['paper'])})" if "paper" in setting else ""
                print(f"    {defaults[key]}{paper}")
                if setting["description"]:
                    print(
                        fill(setting["description"], WIDTH, initial_indent=" " * 8, subsequent_indent=" " * 8)
                    )
        elif "unavailable" in model:
            print("  not installed: see below")
        else:
            print(_wrapped("settings: " + " ".join(defaults.values())))
        print()
    if not names:
        print("`nextplace models NAME` says what each setting does. Change one with --set KEY=VALUE.")
    for cure in {model["unavailable"] for model in described.values() if "unavailable" in model}:
        print(f"\nSome models are not installed. {cure}")


def _wrapped(text: str) -> str:
    return fill(text, WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False)


def _value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
