"""Partial least squares by the improved kernel algorithm (Dayal and MacGregor, 1997).

It finds the components of NIPALS, but deflates only XᵀY, so each costs two passes over X.
"""

from typing import NamedTuple

import numpy as np

from mtreg.numerics.arrays import Floats

_EXHAUSTED = 1e-13  # a covariance below this share of the first is only rounding


class Components(NamedTuple):
    """PLS components, one to a row of each array. Once nothing is left to explain, rows are 0."""

    weights: Floats  # of unit length, on the deflated inputs
    rotations: Floats  # the same on the inputs as given: the scores are X @ rotations.T
    x_loadings: Floats
    y_loadings: Floats
    sizes: Floats  # the sum of the squared scores

    def coef(self, count: int) -> Floats:
        """Return the coefficients (inputs, targets) of the model with the first components."""
        return self.rotations[:count].T @ self.y_loadings[:count]


def pls_components(X: Floats, Y: Floats, count: int) -> Components:
    """Return the first components of centred X and Y."""
    cross = X.T @ Y
    floor = _EXHAUSTED * np.abs(cross).max()
    weights, rotations, x_loadings = np.zeros((3, count, X.shape[1]))
    y_loadings, sizes = np.zeros((count, Y.shape[1])), np.zeros(count)
    for k in range(count):
        if np.abs(cross).max() <= floor:
            break
        weights[k] = _leading_direction(cross)
        rotations[k] = weights[k] - (x_loadings[:k] @ weights[k]) @ rotations[:k]
        scores = X @ rotations[k]
        sizes[k] = scores @ scores
        x_loadings[k] = scores @ X / sizes[k]
        y_loadings[k] = rotations[k] @ cross / sizes[k]
        cross = cross - sizes[k] * np.outer(x_loadings[k], y_loadings[k])
    return Components(weights, rotations, x_loadings, y_loadings, sizes)


def _leading_direction(matrix: Floats) -> Floats:
    """Return the first left singular vector, with its largest entry positive."""
    if len(matrix) <= matrix.shape[1]:
        direction = np.linalg.eigh(matrix @ matrix.T)[1][:, -1]
    else:
        direction = matrix @ np.linalg.eigh(matrix.T @ matrix)[1][:, -1]
    sign = np.sign(direction[np.abs(direction).argmax()])
    return sign * direction / np.linalg.norm(direction)
