"""MACTP's time encoding and check-in-level attention. Numbers are those of the paper's equations."""

import torch
from torch import Tensor, nn

from nextplace.models.mactp.settings import MactpSettings
from nextplace.models.neural import Clock, masked_softmax, positional_encoding

HOURS, PERIODS, WEEKDAYS = 24, 3, 7


class TimeEncoding(nn.Module):
    """Section 4.1.1: hour, period and weekday as one multi-hot vector, mapped to a dense one."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(0.05 * torch.randn(HOURS + PERIODS + WEEKDAYS, width))

    def forward(self, clock: Clock) -> Tensor:
        period = (clock.hour >= 12).long() + (clock.hour >= 18)  # morning, afternoon, evening
        hot = torch.stack([clock.hour, HOURS + period, HOURS + PERIODS + clock.weekday], dim=-1)
        return nn.functional.embedding(hot, self.table).sum(-2)


class SegmentEncoder(nn.Module):
    """Equations 10 to 17 and the feed-forward layer, each with a residual connection."""

    def __init__(self, width: int, settings: MactpSettings) -> None:
        super().__init__()
        self.heads, inner = settings.heads, settings.heads * settings.head_width
        self.query_key_value = nn.Linear(width, 3 * inner, bias=False)
        self.join = nn.Linear(inner, width, bias=False)
        self.dropout = nn.Dropout(settings.dropout)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, settings.feed_forward_width),
            nn.ReLU(),
            nn.Dropout(settings.dropout),
            nn.Linear(settings.feed_forward_width, width),
        )

    def forward(self, points: Tensor, mask: Tensor) -> Tensor:
        """[segments, steps, width] -> [segments, width], the mean over each segment's steps."""
        count, steps, width = points.shape
        # Points are about 1 long and position vectors sqrt(width / 2), so those are scaled to match.
        x = points + positional_encoding(steps, width, points.device) * width**-0.5  # 8-10
        projected = self.query_key_value(x).view(count, steps, 3, self.heads, -1)
        query, key, value = projected.permute(2, 0, 3, 1, 4)  # 13-15
        weights = masked_softmax(query @ key.mT * key.shape[-1] ** -0.5, mask[:, None, None])  # 11, 12
        x = x + self.join((weights @ value).transpose(1, 2).flatten(2))  # 16, 17
        x = x + self.feed_forward(self.dropout(x))
        return segment_mean(x, mask)


def segment_mean(by_step: Tensor, mask: Tensor) -> Tensor:
    return (by_step * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
