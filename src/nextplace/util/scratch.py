"""Scratch space of a fixed size for kernels."""

from functools import cache
from typing import TypeVar, cast, get_type_hints

import numpy as np

Layout = TypeVar("Layout")


def scratch(layout: type[Layout]) -> Layout:
    """One record of zeros, with a field for each of the class's `Annotated[array, dtype, shape]`.

    A kernel gets it as one pointer and knows that its fields are apart, so loops over them are vectorised.
    """
    return cast(Layout, np.zeros(1, _record_type(cast(type, layout)))[0])


@cache
def _record_type(layout: type) -> np.dtype[np.void]:
    fields = get_type_hints(layout, include_extras=True)
    return np.dtype([(name, *hint.__metadata__) for name, hint in fields.items()], align=True)
