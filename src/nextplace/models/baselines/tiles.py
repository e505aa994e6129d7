"""GeoSAN's geography: a position's map tile, and attention over the n-grams of that tile's quadkey."""

import math

import torch
from torch import Tensor, nn

LEVEL, GRAM = 17, 6
GRAMS = LEVEL - GRAM + 1
TILE_PIXELS = 256
MERCATOR_LIMIT = math.sin(math.radians(85.05112878))
NOWHERE = -1


def quadkeys(points: Tensor, level: int = LEVEL) -> Tensor:
    """The tiles of points [..., 3] as numbers whose base-4 digits are their quadkeys, or NOWHERE."""
    x, y, z = nn.functional.normalize(points.double(), dim=-1).unbind(-1)
    east = 0.5 + torch.atan2(y, x) / (2 * math.pi)
    south = 0.5 - torch.atanh(z.clamp(-MERCATOR_LIMIT, MERCATOR_LIMIT)) / (2 * math.pi)
    pixels, bits = TILE_PIXELS << level, torch.arange(level, device=points.device)
    column, row = (
        (axis.nan_to_num()[..., None] * pixels + 0.5).clamp(0, pixels - 1).long() // TILE_PIXELS
        for axis in (east, south)
    )
    digits = (column >> bits & 1) + 2 * (row >> bits & 1)
    return (digits << 2 * bits).sum(-1).masked_fill(z.isnan(), NOWHERE)


def transformer_layers(count: int, width: int, dropout: float) -> nn.ModuleList:
    """One head, a feed-forward block as wide as the model, and LayerNorm after each sum."""
    layers = (nn.TransformerEncoderLayer(width, 1, width, dropout, batch_first=True) for _ in range(count))
    return nn.ModuleList(layers)


class GeographyEncoder(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.grams, self.positions = nn.Embedding(4**GRAM, width), nn.Parameter(torch.randn(GRAMS, width))
        nn.init.xavier_normal_(self.grams.weight)
        self.dropout, self.layers = nn.Dropout(dropout), transformer_layers(2, width, dropout)

    def forward(self, points: Tensor) -> Tensor:
        """[..., 3] -> [..., width], zero where there is no position. Each distinct tile is encoded once."""
        tiles, which = torch.unique(quadkeys(points), return_inverse=True)
        shifts = 2 * torch.arange(GRAMS - 1, -1, -1, device=points.device)
        grams = self.grams(tiles[:, None] >> shifts & 4**GRAM - 1) * self.grams.embedding_dim**0.5
        grams = self.dropout(grams + self.positions)
        for layer in self.layers:
            grams = layer(grams)
        return nn.functional.embedding(which, grams.mean(1) * (tiles != NOWHERE)[:, None])
