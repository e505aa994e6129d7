"""The public home of `cut`."""

from nextplace.data.cities import cut

__all__ = ["cut"]
