"""A way for MACTP to prefer places near the user. It is an addition, off under `preset=paper`.

The paper's network learns which places lie together only from the moves between them, and a sparse log has
seen few of those.
"""

from torch import Tensor, nn

NEARBY_KM = 0.3
"""Distances well under this count alike."""
USUAL_EXPONENT = 0.5


class DistanceDecay(nn.Module):
    """A place's odds fall with its distance from the user, as a power that the LSTM's state sets."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.exponent = nn.Linear(width, 1)
        self.exponent.weight.data.zero_()
        self.exponent.bias.data.fill_(USUAL_EXPONENT)

    def forward(self, current: Tensor, km: Tensor) -> Tensor:
        """[T, width] and [T, n] -> [T, n], to add to the scores."""
        term: Tensor = -self.exponent(current) * (km / NEARBY_KM).log1p()
        return term
