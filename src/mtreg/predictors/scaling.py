"""Standardising columns that may have any units and missing values."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Bools, Floats, row_blocks
from mtreg.predictors.primitives import Rescale

_BLOCK_CELLS = 2**18


@storable("scaler")
@dataclass(frozen=True)
class Scaler:
    """Standardisation by each column's weighted mean and deviation. A constant column maps to 0."""

    mean: Floats
    scale: Floats  # 0 for a constant column

    def __post_init__(self) -> None:
        require(self.mean.ndim == 1 and self.mean.shape == self.scale.shape, "scaler shapes")
        require(np.isfinite(self.mean).all() and np.isfinite(self.scale).all(), "scaler values")

    @classmethod
    def fit(cls, values: Floats, weights: Floats) -> Self:
        """Learn from the cells that are not NaN. Every column needs at least one."""
        low = np.fmin.reduce(values, axis=0).astype(np.float64)
        high = np.fmax.reduce(values, axis=0).astype(np.float64)
        varies = high - low > 4 * np.finfo(float).eps * np.maximum(np.abs(low), np.abs(high))
        # Moments are taken on [0, 1], so that no unit or offset overflows or loses digits.
        span = np.where(varies, high - low, 1.0)
        unit_mean = _mean_of(lambda block: (block - low) / span, values, weights)
        squares = _mean_of(lambda block: ((block - low) / span - unit_mean) ** 2, values, weights)
        unit_scale = np.sqrt(squares)
        span = np.where(varies, span, 0.0)
        return cls(low + span * unit_mean, span * unit_scale)

    @cached_property
    def varies(self) -> Bools:
        return self.scale > 0

    @cached_property
    def factor(self) -> Floats:
        """The factor by which `transform` multiplies each centred column."""
        return np.divide(1.0, self.scale, out=np.zeros(len(self.scale)), where=self.varies)

    @cached_property
    def forward(self) -> Rescale:
        return Rescale(self.mean, self.factor, np.zeros(len(self.mean)))

    @cached_property
    def backward(self) -> Rescale:
        return Rescale(np.zeros(len(self.mean)), self.scale, self.mean)

    def transform(self, values: Floats) -> Floats:
        return self.forward.predict(values)

    def inverse_transform(self, standardised: Floats) -> Floats:
        return self.backward.predict(standardised)


def _mean_of(function: Callable[[Floats], Floats], values: Floats, weights: Floats) -> Floats:
    """Return weighted column means of a function of the measured cells, block by block."""
    sums, totals = np.zeros((2, values.shape[1]))
    for rows in row_blocks(len(values), max(1, _BLOCK_CELLS // values.shape[1])):
        block = function(values[rows])
        measured = ~np.isnan(block)
        sums += weights[rows] @ np.where(measured, block, 0.0)
        totals += weights[rows] @ measured
    return sums / totals
