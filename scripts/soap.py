"""SOAP (Vyas et al., 2024): Adam, in the eigenbasis of each layer's gradients.

Neighbouring patches are strongly correlated, which leaves plain Adam crawling along the weak directions.
"""

from __future__ import annotations

import numpy as np

MOMENTUM = 0.9
MEMORY = 0.98
REFRESH = 40


class Soap:
    """The optimiser of one matrix, which it changes in place."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix = matrix
        self.steps = 0
        self.momentum, self.square = np.zeros_like(matrix), np.zeros_like(matrix)
        self.moments = [np.zeros((n, n), np.float32) for n in matrix.shape]
        self.bases = [np.eye(n, dtype=np.float32) for n in matrix.shape]

    def step(self, gradient: np.ndarray, rate: float) -> None:
        self.steps += 1
        if self.steps < REFRESH or self.steps % 4 == 0:
            for moment, side in zip(self.moments, (gradient, gradient.T), strict=True):
                moment += 0.02 * (side @ side.T - moment)
        if self.steps == 10 or self.steps % REFRESH == 0:
            self._turn()
        left, right = self.bases
        turned = left.T @ gradient @ right
        self.momentum += (1 - MOMENTUM) * (turned - self.momentum)
        self.square += (1 - MEMORY) * (turned**2 - self.square)
        scale = np.sqrt(self.square / np.float32(1 - MEMORY**self.steps)) + np.float32(1e-6)
        self.matrix -= left @ (np.float32(rate) * self.momentum / scale) @ right.T

    def _turn(self) -> None:
        bases = [np.linalg.eigh(moment)[1] for moment in self.moments]
        left, right = (new.T @ old for new, old in zip(bases, self.bases, strict=True))
        self.momentum = left @ self.momentum @ right.T
        self.square = left**2 @ self.square @ right.T**2
        self.bases = bases
