"""A small neural network that all targets share: two hidden layers of tanh units, in float32."""

from itertools import pairwise

import numpy as np

from mtreg.methods.contract.problem import Problem
from mtreg.numerics.arrays import Floats, Ints
from mtreg.numerics.soap import Soap
from mtreg.predictors.elementwise import Elementwise
from mtreg.predictors.primitives import Composition, Linear, Predictor

BATCH_ROWS = 256
_RATE = 0.015
_WARM_UP_STEPS = 20
_ERROR_MEMORY = 0.98
_MOST_COMPONENTS = 200  # a step of the optimiser costs the square of a layer's size
_SAMPLE_ROWS = 4000


class NetworkTrainer:
    """A trainer of the network on some rows. Each call of `train` goes on from the one before."""

    def __init__(self, problem: Problem, rows: Ints, width: int) -> None:
        self._problem, self._rows, self._rng = problem, rows, problem.rng()
        self._rotation = _capped_components(problem.X[problem.sample_of(rows, _SAMPLE_ROWS)])
        sizes = [self._rotation.shape[1], width, width, problem.n_targets]
        # The last row of a layer's matrix is its bias.
        starts = (self._rng.normal(0, 0.5 / np.sqrt(a + 1), (a + 1, b)) for a, b in pairwise(sizes))
        self._layers = [Soap(start.astype(np.float32)) for start in starts]
        self._squared_errors = np.ones(problem.n_targets, np.float32)

    def train(self, n_steps: int) -> Predictor:
        """Train for some steps, at a rate that falls to zero, and return the network after them."""
        for step in range(n_steps):
            rate = _RATE * min((step + 1) / _WARM_UP_STEPS, 1) * (1 - step / n_steps)
            batch = self._rows[self._rng.integers(len(self._rows), size=BATCH_ROWS)]
            for layer, gradient in zip(self._layers, self.gradients(batch), strict=True):
                layer.step(gradient, rate)
        first, second, last = (layer.matrix.astype(np.float64) for layer in self._layers)
        return Composition(
            [
                Linear(self._rotation @ first[:-1], first[-1]),
                Elementwise(["tanh"]),
                Linear(second[:-1], second[-1]),
                Elementwise(["tanh"]),
                Linear(last[:-1], last[-1]),
            ]
        )

    def gradients(self, batch: Ints) -> list[Floats]:
        """Return each layer's gradient of the sum of the targets' RMSE, on the measured cells."""
        matrices = [layer.matrix for layer in self._layers]
        inputs = [self._problem.X[batch].astype(np.float32) @ self._rotation]
        for matrix in matrices[:-1]:
            inputs.append(np.tanh(inputs[-1] @ matrix[:-1] + matrix[-1]))
        errors = inputs[-1] @ matrices[-1][:-1] + matrices[-1][-1] - self._problem.Y[batch]
        errors[np.isnan(errors)] = 0
        weighted = errors * (self._problem.weights[batch, None] / len(batch))
        squares = np.einsum("ij,ij->j", weighted, errors)
        self._squared_errors += (1 - _ERROR_MEMORY) * (squares - self._squared_errors)

        slopes = (weighted / np.sqrt(self._squared_errors + 1e-8)).astype(np.float32)
        gradients = []
        for matrix, values in zip(matrices[::-1], inputs[::-1], strict=True):
            gradients.append(np.vstack([values.T @ slopes, slopes.sum(axis=0)]))
            if values is not inputs[0]:
                slopes = slopes @ matrix[:-1].T * (1 - values**2)
        return gradients[::-1]


def _capped_components(X: Floats) -> Floats:
    """Return the map to the leading principal components, with their variances capped at 1."""
    variances, directions = np.linalg.eigh(X.T @ X / len(X))
    scaled = directions / np.sqrt(np.maximum(variances, 1))
    return scaled[:, -_MOST_COMPONENTS:].astype(np.float32)
