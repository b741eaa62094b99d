"""A blend whose weights change for rows beyond the training data."""

from dataclasses import dataclass

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Floats
from mtreg.predictors.primitives import Predictor


def extrapolation_distance(X: Floats, low: Floats, high: Floats) -> Floats:
    """Return each row's mean squared step outside the ranges of the inputs."""
    steps = X - np.minimum(np.maximum(X, low), high)
    return np.einsum("ij,ij->i", steps, steps) / X.shape[1]


@storable("shifting-blend")
@dataclass(frozen=True)
class ShiftingBlend:
    """A weighted sum of predictors, as in `Blend`, with two sets of weights.

    As a row's `extrapolation_distance` grows from `start` to `end`, its weights move in a straight
    line from `weights` to `far_weights`. Past `farthest`, which no test of a member has reached,
    they fade back, so that a line is not followed to an absurd input.
    """

    parts: list[Predictor]
    weights: Floats  # (parts, outputs)
    far_weights: Floats
    low: Floats  # of each input
    high: Floats
    start: float
    end: float
    farthest: float = 1e300

    def __post_init__(self) -> None:
        has_all_parts = self.weights.ndim == 2 and len(self.weights) == len(self.parts) > 0
        require(has_all_parts and self.far_weights.shape == self.weights.shape, "blend weights")
        require(self.low.ndim == 1 and self.low.shape == self.high.shape, "the ranges of a blend")
        require(
            0 <= self.start < self.end and self.farthest > 0,
            "the distances over which a blend shifts",
        )

    def predict(self, X: Floats) -> Floats:
        require(self.low.shape == X.shape[1:], "a blend on another number of inputs")
        distances = extrapolation_distance(X, self.low, self.high)
        shifts = np.clip((distances - self.start) / (self.end - self.start), 0, 1)
        shifts = (shifts * self.farthest / np.maximum(distances, self.farthest))[:, None]
        far_rows = np.flatnonzero(shifts)
        predictions = np.zeros((len(X), self.weights.shape[1]))
        for part, near, far in zip(self.parts, self.weights, self.far_weights, strict=True):
            # A part that only counts beyond the data costs nothing within it.
            rows = slice(None) if near.any() else far_rows
            if len(own := X[rows]):
                outputs = part.predict(own)
                require(outputs.shape == (len(own), len(near)), "a part with other outputs")
                weights = near + shifts[rows] * (far - near) if len(far_rows) else near
                predictions[rows] += weights * outputs
        return predictions
