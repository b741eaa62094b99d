"""Standardising columns, whatever their units and wherever their gaps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mtreg.core.state import require, storable
from mtreg.numerics.arrays import Bools, Floats, measured_mean


@storable("scaler")
@dataclass(frozen=True)
class Scaler:
    """Weighted mean and standard deviation per column. A constant column maps to 0."""

    mean: Floats
    scale: Floats  # 0 for a constant column

    def __post_init__(self) -> None:
        require(self.mean.ndim == 1 and self.mean.shape == self.scale.shape, "scaler shapes")
        require(np.isfinite(self.mean).all() and np.isfinite(self.scale).all(), "scaler values")

    @classmethod
    def fit(cls, values: Floats, weights: Floats) -> Self:
        """Learn from the cells that are not NaN. Every column needs at least one."""
        values = np.asarray(values, dtype=np.float64)
        low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        varies = high - low > 4 * np.finfo(float).eps * np.maximum(np.abs(low), np.abs(high))
        # Moments are taken on [0, 1], so that no unit or offset overflows or loses digits.
        span = np.where(varies, high - low, 1.0)
        unit = (values - low) / span
        unit_mean = measured_mean(unit, weights)
        unit_scale = np.sqrt(measured_mean((unit - unit_mean) ** 2, weights))
        return cls(low + varies * span * unit_mean, varies * span * unit_scale)

    @cached_property
    def varies(self) -> Bools:
        return self.scale > 0

    @cached_property
    def factor(self) -> Floats:
        """What `transform` multiplies by."""
        return np.divide(1.0, self.scale, out=np.zeros(len(self.scale)), where=self.varies)

    def transform(self, values: Floats) -> Floats:
        standardised = values - self.mean
        standardised *= self.factor
        return standardised

    def inverse_transform(self, standardised: Floats) -> Floats:
        return standardised * self.scale + self.mean
