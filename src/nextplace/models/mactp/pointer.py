"""A way for MACTP to name a place that it attends to. It is an addition, off under `preset=paper`.

Equation 21 can predict a return only through weights that it has learned for that user and place, which a
sparse log does not supply.
"""

import torch
from torch import Tensor, nn

from nextplace.models.neural import Batch

USUAL_GAIN = 0.4
SHARPNESS = 200
"""A place's bonus grows with the logarithm of its share of the attention, once that passes 1 in this many."""


class Pointer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gains = nn.Linear(width, 4)

    def forward(
        self, batch: Batch, current: Tensor, checkin_weights: Tensor, segment_weights: Tensor
    ) -> Tensor:
        """[T, L]: the bonus of each place, on its first step in the window.

        It has four parts: the attention to its check-ins (6), that to its segments (19), its share of the
        current segment, and how recent its check-ins are. The LSTM's state sets the gain of each.
        """
        session_start, seen = batch.session_start[batch.window], batch.steps <= batch.last[:, None]
        sizes = (
            torch.zeros_like(session_start)
            .scatter_add(1, session_start, seen.long())
            .gather(1, session_start)
            .clamp(min=1)
        )
        in_current = (session_start == batch.at_targets(batch.session_start)[:, None]) * seen
        recency = seen / (batch.last[:, None] - batch.steps + 1).clamp(min=1)
        by_step = torch.stack(
            [
                checkin_weights,
                segment_weights.gather(1, session_start) / sizes,
                in_current / sizes,
                recency / recency.sum(1, keepdim=True),
            ]
        )
        first = (batch.place[:, :, None] == batch.place[:, None]).byte().argmax(-1)[batch.window]
        shares = torch.zeros_like(by_step).scatter_add(2, first.expand_as(by_step), by_step)
        bonus: Tensor = (
            (USUAL_GAIN + self.gains(current)).T[..., None] * torch.log1p(SHARPNESS * shares)
        ).sum(0)
        return bonus


def add_by_place(scores: Tensor, candidates: Tensor, places: Tensor, bonus: Tensor) -> Tensor:
    """Add each bonus [T, L] to the score of its place, where that is among the distinct candidates."""
    ordered, columns = candidates.sort()
    at = torch.searchsorted(ordered.squeeze(0), places).clamp(max=candidates.shape[1] - 1)
    present = ordered.expand_as(scores).gather(1, at) == places
    return scores.scatter_add(1, columns.expand_as(scores).gather(1, at), bonus * present)
