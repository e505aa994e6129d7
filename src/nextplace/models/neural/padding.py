"""Runs of successive steps, such as sessions, padded so that a layer can read many at once."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class PaddedRuns(NamedTuple):
    """R runs, padded on the right to the W steps of the longest."""

    members: Tensor  # by run given to `pad_runs`: whether it is one of these
    steps: Tensor  # [R, W], into a batch's flattened [B * L]; padding repeats a run's first step
    mask: Tensor  # [R, W]; False on padding

    def take(self, flat: Tensor) -> Tensor:
        """[B * L, D] -> [R, W, D]."""
        return nn.functional.embedding(self.steps, flat)


def pad_runs(first: Tensor, length: Tensor, buckets: tuple[int, ...]) -> list[PaddedRuns]:
    """Most runs are short and a few are long, so they are padded in buckets that end at these lengths."""
    bucket = torch.bucketize(length, length.new_tensor(buckets))
    padded = []
    for members in (bucket == number for number in torch.unique(bucket)):
        within = torch.arange(int(length[members].max()), device=first.device)
        mask = within < length[members, None]
        padded.append(PaddedRuns(members, first[members, None] + within * mask, mask))
    return padded
