"""Targets that are small counts or grades. A new measurement of one is a whole number too."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Bools, Floats

_FEWEST_ROWS = 20
_COMMONEST_SHARE = 1 / 3
_LEAST_ERROR = 0.1  # of the target's spread; an exact function is whole only where its inputs are


@storable("counts")
@dataclass(frozen=True)
class Counts:
    is_count: Bools
    least: Floats  # 0 for a count that was never negative, else minus infinity

    def __post_init__(self) -> None:
        require(self.is_count.shape == self.least.shape, "the targets that are counts")

    @classmethod
    def find(cls, truth: Floats, rmse: Floats) -> Self:
        is_count = np.array([_is_count(*pair) for pair in zip(truth.T, rmse, strict=True)])
        return cls(is_count, np.where(is_count & ~(truth < 0).any(axis=0), 0.0, -np.inf))

    def rounded(self, draws: Floats) -> Floats:
        return np.where(self.is_count, np.maximum(draws.round(), self.least), draws)

    def before_rounding(self, limits: Floats) -> Floats:
        """The limits (2, targets) on a draw that put it within these once it is rounded."""
        ends = np.array([np.ceil(limits[0]) - 0.5, np.floor(limits[1]) + 0.5])
        return np.where(self.is_count, np.where(ends < self.least, -np.inf, ends), limits)


def _is_count(values: Floats, rmse: float) -> bool:
    values = values[~np.isnan(values)]
    if len(values) < _FEWEST_ROWS or (values % 1).any():
        return False
    commonest = np.unique(values, return_counts=True)[1].max()
    return bool(commonest >= _COMMONEST_SHARE * len(values) and rmse > _LEAST_ERROR * values.std())
