"""The larger errors of rows from new lots or later periods.

Shuffled hold-outs measure the error of a row whose lot, or whose neighbours in time, the model has
seen. A `Dependence` holds the error of the other rows, and tells which kind a row is.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Floats, Ints, row_blocks, spaced_rows
from mtreg.numerics.kernels import squared_distances
from mtreg.predictors.primitives import Linear, Predictor

_MOST_LANDMARKS, _MOST_COMPONENTS = 10_000, 12
_PROBED_ROWS = 500
# A slight chance of a far larger error would blur every row between the training rows. So chances
# are stretched, from 0 at the first of these to 1 at the second.
_UNDECIDED = (0.3, 0.7)
_KNOTS = np.linspace(0, 1, 21)
_BLOCK_ROWS = 256


@storable("dependence")
@dataclass(frozen=True)
class Dependence:
    """How the training rows depend on each other, and the error in a new lot or period."""

    kind: str  # "lots" or "series"
    columns: list[str]  # the inputs that belong to the lot
    novelty: Predictor  # from the inputs to the chance of a new lot or period, as one column
    variances: Floats  # of each target's error in such rows, on the error scale
    rmse: Floats  # of each target in such rows, in its own units

    def __post_init__(self) -> None:
        require(self.kind in ("lots", "series"), "an unknown kind of dependence")
        require(self.variances.ndim == 1 and self.variances.shape == self.rmse.shape, "new lots")
        require((self.variances >= 0).all() and np.isfinite(self.variances).all(), "new lots")

    def added_variance(self, inputs: Floats, usual: Floats) -> Floats:
        """Return what must be added to the `usual` variance, (rows, targets), of these rows."""
        return self.novelty.predict(inputs) * np.maximum(self.variances - usual, 0)


@storable("later-period")
@dataclass(frozen=True)
class LaterPeriod:
    """A predictor of the chance that a row lies outside the training period.

    It judges by the nearest training row: a row from within the period has a neighbour in time, and
    so a near one among the inputs.
    """

    projection: Linear  # from the inputs to their leading principal components
    landmarks: Floats  # training rows, projected
    distances: Floats  # to the nearest landmark, in rising order
    chances: Floats  # at those distances

    def __post_init__(self) -> None:
        require(self.landmarks.shape[1:] == self.projection.intercept.shape, "the training period")
        require(self.distances.shape == self.chances.shape, "the training period")

    @classmethod
    def fit(cls, inputs: Floats, periods: Ints) -> Self:
        """Learn from the rows in time order, cut into periods, how far a row's neighbour lies."""
        kept = spaced_rows(len(inputs), _MOST_LANDMARKS)
        inputs, periods = inputs[kept].astype(np.float64), periods[kept]
        mean, spread = inputs.mean(axis=0), inputs.std(axis=0)
        factor = 1 / np.where(spread > 0, spread, np.inf)
        probes = spaced_rows(len(inputs), _PROBED_ROWS)
        sample = (inputs[probes] - mean) * factor
        axes = np.linalg.svd(sample, full_matrices=False)[2][:_MOST_COMPONENTS]
        coef = factor[:, None] * axes.T
        projection = Linear(coef, -mean @ coef)
        landmarks = projection.predict(inputs)

        between = np.sqrt(squared_distances(landmarks[probes], landmarks))
        between[np.arange(len(probes)), probes] = np.inf
        within = np.sort(between.min(axis=1))
        outside = np.sort(np.where(periods[probes, None] == periods, np.inf, between).min(axis=1))
        distances = np.unique([0, *np.quantile(within, _KNOTS), *np.quantile(outside, _KNOTS)])
        # Weigh the outside rows that lie nearer than this against the inside rows that lie farther.
        n_nearer = np.searchsorted(outside, distances)
        n_farther = len(within) - np.searchsorted(within, distances)
        chances = np.interp(n_nearer / np.maximum(n_nearer + n_farther, 1), _UNDECIDED, (0, 1))
        return cls(projection, landmarks, distances, chances)

    def predict(self, X: Floats) -> Floats:
        projected = self.projection.predict(X)
        nearest = np.empty(len(X))
        for rows in row_blocks(len(X), _BLOCK_ROWS):
            nearest[rows] = np.sqrt(squared_distances(projected[rows], self.landmarks).min(axis=1))
        return np.interp(nearest, self.distances, self.chances, right=1)[:, None]
