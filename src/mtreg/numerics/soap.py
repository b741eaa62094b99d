"""SOAP (Vyas et al. 2024): Adam's steps, taken along the principal axes of a matrix's gradients."""

import numpy as np

from mtreg.numerics.arrays import Floats

_MOMENTUM = 0.9
_SQUARES_MEMORY = 0.98
_AXES_MEMORY = 0.95
_STEPS_PER_DECOMPOSITION = 40
_WEIGHT_DECAY = 0.1


class Soap:
    """An optimiser of one matrix, in place. Unlike Adam, it is not slowed by collinear inputs."""

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix
        self._mean, self._squares = np.zeros_like(matrix), np.zeros_like(matrix)
        self._covariances = [np.zeros((size, size), matrix.dtype) for size in matrix.shape]
        self._steps = 0

    def step(self, gradient: Floats, rate: float) -> None:
        if self._steps % 2 == 0:
            for covariance, side in zip(self._covariances, (gradient, gradient.T), strict=True):
                covariance *= _AXES_MEMORY
                covariance += side @ side.T
        if self._steps % _STEPS_PER_DECOMPOSITION == 0 or self._steps in (4, 12):
            self._axes = [np.linalg.eigh(covariance)[1] for covariance in self._covariances]
        self._steps += 1

        left, right = self._axes
        self._mean += (1 - _MOMENTUM) * (gradient - self._mean)
        self._squares += (1 - _SQUARES_MEMORY) * ((left.T @ gradient @ right) ** 2 - self._squares)
        sizes = np.sqrt(self._squares / (1 - _SQUARES_MEMORY**self._steps)) + 1e-9
        # The step is clipped, as the sizes are out of date just after the axes have moved.
        turned = np.clip(left.T @ self._mean @ right / sizes, -1, 1)
        self.matrix *= 1 - rate * _WEIGHT_DECAY
        self.matrix -= rate * (left @ turned @ right.T)
