"""Telling the rows of known lots from those of new ones, and predicting each by its own model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Floats
from mtreg.predictors.primitives import Linear, Predictor

_TOLERANCE = 1e-5  # in standard deviations, which leaves room for single precision
_CHANCE_OF_A_MATCH = 1e-3  # the chance that a new lot is taken for a known one


@storable("new-lot")
@dataclass(frozen=True)
class NewLot:
    """A predictor that gives 1 for a row of a new lot, and 0 for a row of a known lot.

    A known lot is stored as one number, a random projection of its inputs, and not as the inputs
    themselves.
    """

    projection: Linear  # from the inputs to that number
    keys: Floats  # of the known lots, sorted
    tolerance: float

    def __post_init__(self) -> None:
        require(self.keys.ndim == 1 and len(self.keys) > 0, "the known lots")

    @classmethod
    def fit(cls, inputs: Floats, is_of_lot: np.ndarray) -> Self:
        """Learn from one row of each lot, and from which of the inputs belong to the lot."""
        spread = inputs.std(axis=0)
        direction = np.random.default_rng(0).uniform(1, 2, len(spread)) * is_of_lot
        coef = (direction / np.where(spread > 0, spread, np.inf))[:, None]
        projection = Linear(coef, -inputs.mean(axis=0) @ coef)
        keys = np.sort(projection.predict(inputs)[:, 0])
        return cls(projection, keys, min(_TOLERANCE, _CHANCE_OF_A_MATCH / len(keys)))

    def predict(self, X: Floats) -> Floats:
        keys = self.projection.predict(X)
        first_within = np.searchsorted(self.keys, keys - self.tolerance)
        first_beyond = np.searchsorted(self.keys, keys + self.tolerance)
        return (first_within == first_beyond).astype(np.float64)


@storable("switch")
@dataclass(frozen=True)
class Switch:
    """A predictor that uses `where_set` where the gate gives 1, and `otherwise` elsewhere."""

    gate: Predictor
    where_set: Predictor
    otherwise: Predictor

    def predict(self, X: Floats) -> Floats:
        is_set = self.gate.predict(X)[:, 0] > 0
        if is_set.all():
            return self.where_set.predict(X)
        predictions = np.array(self.otherwise.predict(X))
        if is_set.any():
            predictions[is_set] = self.where_set.predict(X[is_set])
        return predictions
