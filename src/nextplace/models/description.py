"""What there is to say about a model before it is fitted."""

from typing import Any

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
