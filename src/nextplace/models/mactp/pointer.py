"""A way for MACTP to name a place that it attends to. It is an addition, off under `preset=paper`.

Equation 21 can predict a return only through weights that it has learned for that user and place, which a
sparse log does not supply.
"""

import torch
from torch import Tensor, nn

from nextplace.models.neural import Batch, masked_softmax

USUAL_GAIN = 0.4
SHARPNESS = 200
"""A place's bonus grows with the logarithm of its share of the attention, once that passes 1 in this many."""
KEY_WIDTH = 16
USUAL_LIKENESS = 8
"""What the cosine of two places' vectors starts by adding to the score of a step."""


class Pointer(nn.Module):
    def __init__(self, point_width: int, width: int) -> None:
        super().__init__()
        self.gains = nn.Linear(width, 4)
        self.sequels = SequelAttention(point_width, width)

    def forward(
        self,
        batch: Batch,
        points: Tensor,
        places: Tensor,
        current: Tensor,
        checkins: Tensor,
        segments: Tensor,
    ) -> Tensor:
        """[T, L]: the bonus of each place, on its first step in the window.

        Its parts are the attention to the place's `checkins` (6) and to its `segments` (19), its share of the
        current segment, how recent its check-ins are, and the two of `SequelAttention`. The LSTM's state
        sets the gain of each.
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
                checkins,
                segments.gather(1, session_start) / sizes,
                in_current / sizes,
                recency / recency.sum(1, keepdim=True),
                *self.sequels(batch, points, places),
            ]
        )
        first = batch.first_visit[batch.window]
        shares = torch.zeros_like(by_step).scatter_add(2, first.expand_as(by_step), by_step)
        gains = torch.cat([USUAL_GAIN + self.gains(current), self.sequels.gains(current)], 1)
        bonus: Tensor = (gains.T[..., None] * torch.log1p(SHARPNESS * shares)).sum(0)
        return bonus


class SequelAttention(nn.Module):
    """Attention to the check-ins that followed one like the latest.

    None of the paper's can ask that: equation 6 does not know where the user is, and 19 sees whole segments.
    """

    def __init__(self, point_width: int, width: int) -> None:
        super().__init__()
        self.query, self.key = nn.Linear(point_width, KEY_WIDTH), nn.Linear(2 * point_width, KEY_WIDTH)
        self.terms = nn.Parameter(torch.tensor([1.0, -0.2, 0.0, 0.0]))
        self.gains = nn.Linear(width, 2)
        self.gains.weight.data.zero_()
        self.gains.bias.data.copy_(torch.tensor([USUAL_GAIN, -USUAL_GAIN]))

    def forward(self, batch: Batch, points: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        """Weights [T, L]: those of the attention, and one on the latest step, whose place is a case apart.

        The first step follows nothing in the window, so it takes the attention that finds no likeness.
        """
        likeness, gap, age, nothing = self.terms
        directions = nn.functional.normalize(places, dim=-1)
        keys = self.key(torch.cat([points.roll(1, 1), points], -1))
        # A place that the fit never saw has no direction, but is like itself.
        same = batch.place_code[:, :, None] == batch.place_code.roll(1, 1)[:, None]
        scores = USUAL_LIKENESS * likeness * (directions @ directions.roll(1, 1).mT - 1).masked_fill(same, 0)
        scores = scores + self.query(points) @ keys.mT + gap * batch.gap_hours.log1p()[:, None]
        steps_ago = batch.last[:, None] - batch.steps
        scores = batch.at_targets(scores) + age * steps_ago.clamp(min=0).log1p()
        weights = masked_softmax(torch.where(batch.steps > 0, scores, nothing), steps_ago >= 0)
        return weights * (batch.steps > 0), (steps_ago == 0).float()


def add_by_place(scores: Tensor, candidates: Tensor, places: Tensor, bonus: Tensor) -> Tensor:
    """Add each bonus [T, L] to the score of its place, where that is among the distinct candidates."""
    ordered, columns = candidates.sort()
    at = torch.searchsorted(ordered.squeeze(0), places).clamp(max=candidates.shape[1] - 1)
    present = ordered.expand_as(scores).gather(1, at) == places
    return scores.scatter_add(1, columns.expand_as(scores).gather(1, at), bonus * present)
