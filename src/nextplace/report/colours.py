"""A colour for each model. All are middle tones, which show on a light page and on a dark one."""

from collections.abc import Iterable, Iterator
from colorsys import hls_to_rgb
from itertools import count

MUTED = {
    "favourites": "#667896",
    "fading": "#a08562",
    "markov": "#6f9a82",
    "stay-put": "#a582ab",
    "popular": "#939393",
    "fading-rate": "#a8766f",
}
"""The counting models, so that the others stand out."""

BRIGHT = (
    *("#2f74f0", "#ea580c", "#0a9e5c", "#a24bf0", "#e0358b", "#b88a00"),
    *("#06a0c0", "#d92b2b", "#6f9c00", "#8085ff", "#a85f2a", "#e05ce0"),
)
GOLDEN_TURN = 0.382  # steps of this share of the colour wheel never come back to a hue


def colours(names: Iterable[str]) -> dict[str, str]:
    bright = _bright()
    return {name: MUTED.get(name) or next(bright) for name in dict.fromkeys(names)}


def _bright() -> Iterator[str]:
    yield from BRIGHT
    for step in count():
        yield "#" + bytes(round(255 * part) for part in hls_to_rgb(step * GOLDEN_TURN % 1, 0.5, 0.45)).hex()
