"""Partial least squares by the improved kernel algorithm (Dayal and MacGregor, 1997).

It finds the components of NIPALS, but deflates only XᵀY, so each costs two passes over X.
"""

from collections.abc import Iterator

import numpy as np

from mtreg.numerics.arrays import Floats

_EXHAUSTED = 1e-13  # of the first covariance; the rest is rounding


def pls_path(X: Floats, Y: Floats, n_components: int) -> Iterator[Floats]:
    """The coefficients (inputs, targets) with 1, 2, … components, for centred X and Y.

    Once the inputs hold nothing more about the targets, the last are repeated.
    """
    cross = X.T @ Y
    floor = _EXHAUSTED * np.abs(cross).max()
    rotations, loadings = np.zeros((2, n_components, X.shape[1]))
    coef = np.zeros(cross.shape)
    for k in range(n_components):
        if np.abs(cross).max() > floor:
            direction = _leading_direction(cross)
            rotations[k] = direction - (loadings[:k] @ direction) @ rotations[:k]
            scores = X @ rotations[k]
            size = scores @ scores
            loadings[k], effects = scores @ X / size, rotations[k] @ cross / size
            cross = cross - size * np.outer(loadings[k], effects)
            coef = coef + np.outer(rotations[k], effects)
        yield coef


def _leading_direction(matrix: Floats) -> Floats:
    """The first left singular vector, up to its length, from the smaller Gram matrix."""
    if len(matrix) <= matrix.shape[1]:
        return np.linalg.eigh(matrix @ matrix.T)[1][:, -1]
    return matrix @ np.linalg.eigh(matrix.T @ matrix)[1][:, -1]
