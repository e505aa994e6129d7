"""What there is to say about a model before it is fitted."""

from typing import Any

from nextplace.errors import NextplaceError
from nextplace.models import MODELS, model_type


def describe(name: str) -> dict[str, Any]:
    """A model's source, inputs and settings, ready for JSON. `paper` appears where that preset differs."""
    kind = model_type(name).settings_type
    default, paper = (
        kind.parse({"preset": each}, name).model_dump(mode="json") for each in ("default", "paper")
    )
    settings = {
        key: {"default": default[key], "description": " ".join((field.description or "").split())}
        | ({"paper": paper[key]} if paper[key] != default[key] and key != "preset" else {})
        for key, field in kind.model_fields.items()
    }
    return {"source": MODELS[name].source, "uses": MODELS[name].uses, "settings": settings}


def describe_all() -> dict[str, dict[str, Any]]:
    """Every model. One that needs an extra has no settings, and says how to install it in `unavailable`."""
    described: dict[str, dict[str, Any]] = {}
    for name, entry in MODELS.items():
        try:
            described[name] = describe(name)
        except NextplaceError as error:
            described[name] = {
                "source": entry.source,
                "uses": entry.uses,
                "settings": {},
                "unavailable": str(error),
            }
    return described
