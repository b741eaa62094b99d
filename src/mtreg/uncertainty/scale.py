"""How large each target's error is expected to be, row by row."""

from dataclasses import dataclass

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Floats
from mtreg.predictors.primitives import Predictor
from mtreg.predictors.scaling import Scaler

_USUAL_MISS_RATE = 0.1
_FEWEST_ERRORS_BEYOND = 6
_SMALLEST_FACTOR = 0.15


@storable("noise-profile")
@dataclass(frozen=True)
class NoiseProfile:
    """A factor around 1 for each row and target, from a forest fitted to relative errors."""

    scaler: Scaler
    trend: Predictor  # one more feature, along which errors grow: trees cannot cut diagonally
    forest: Predictor
    own_share: float  # the weight of a target's own factor against the mean over targets
    strength: float  # multiplies a factor's distance from 1

    def __post_init__(self) -> None:
        require(0 <= self.own_share <= 1 and 0 < self.strength < np.inf, "the shape of intervals")

    def factors(self, inputs: Floats, predictions: Floats) -> Floats:
        features = self.scaler.transform(profile_features(inputs, predictions))
        expected = self.forest.predict(np.column_stack([features, self.trend.predict(features)]))
        return tempered(expected, self.own_share, self.strength)


def profile_features(inputs: Floats, predictions: Floats) -> Floats:
    return np.nan_to_num(np.column_stack([inputs, predictions]))


def tempered(expected: Floats, own_share: float, strength: float) -> Floats:
    mixed = own_share * expected + (1 - own_share) * expected.mean(axis=1, keepdims=True)
    return np.maximum(1 + strength * (mixed - 1), _SMALLEST_FACTOR)


def tail_sizes(errors: Floats) -> Floats:
    """Return a scale for each target, so that all miss a joint interval about equally often."""
    miss_rate = _USUAL_MISS_RATE / errors.shape[1]
    return np.array([_tail_size(column, miss_rate) for column in np.abs(errors).T])


def _tail_size(errors: Floats, miss_rate: float) -> float:
    """Return the error that about this share of the rows exceed, averaged over nearby ranks."""
    largest = np.sort(errors[~np.isnan(errors)])[::-1]
    if not len(largest):
        return 0.0
    rank = min(max(miss_rate * len(largest), _FEWEST_ERRORS_BEYOND), len(largest) / 2)
    tail = largest[int(rank / 2) : int(1.5 * rank) + 1].mean()
    return float(max(tail, _SMALLEST_FACTOR * np.sqrt(np.mean(largest**2))))
