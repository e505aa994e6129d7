"""The Muon optimiser (Jordan and others, 2024), which gets as far in one pass as Adam in three.

PyTorch's own works in bfloat16, which is many times slower on most processors.
"""

import torch

MOMENTUM, WEIGHT_DECAY = 0.95, 0.1
ADAM_RMS = 0.2
"""Steps are scaled to the size of Adam's, so that one learning rate serves both."""


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: list[torch.Tensor]) -> None:
        super().__init__(matrices, {"lr": 0.0})
        self._velocities = [torch.zeros_like(matrix) for matrix in matrices]

    @torch.no_grad()
    def step(self) -> None:
        [group] = self.param_groups
        for matrix, velocity in zip(group["params"], self._velocities, strict=True):
            velocity.lerp_(matrix.grad, 1 - MOMENTUM)
            direction = orthogonalised(matrix.grad.lerp(velocity, MOMENTUM))
            matrix -= group["lr"] * (WEIGHT_DECAY * matrix + ADAM_RMS * max(matrix.shape) ** 0.5 * direction)


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """Five Newton-Schulz steps bring every singular value near 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
