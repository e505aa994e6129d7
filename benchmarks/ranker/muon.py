"""The Muon optimiser (Jordan and others, 2024), which gets as far in one pass as Adam in three."""

import numpy as np

from nextplace.models.ranker.training import Adam, unpacked

MOMENTUM, WEIGHT_DECAY = 0.95, 0.1
ADAM_RMS = 0.2
"""Steps are scaled to the size of Adam's, so that one learning rate serves both."""
NARROWEST = 16


class Muon(Adam):
    """Vectors and the narrow layers at the ends are left to Adam."""

    _velocity = 0.0

    def descent(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        descent = super().descent(weights, gradient)
        self._velocity = MOMENTUM * self._velocity + (1 - MOMENTUM) * gradient
        ahead = MOMENTUM * self._velocity + (1 - MOMENTUM) * gradient
        for out, matrix, direction in zip(
            *(unpacked(x).values() for x in (descent, weights, ahead)), strict=True
        ):
            if matrix.ndim == 2 and min(matrix.shape) >= NARROWEST:
                out[:] = WEIGHT_DECAY * matrix + ADAM_RMS * max(matrix.shape) ** 0.5 * orthogonalised(
                    direction
                )
        return descent


def orthogonalised(matrix: np.ndarray) -> np.ndarray:
    """Five Newton-Schulz steps bring every singular value near 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (np.linalg.norm(matrix) + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
