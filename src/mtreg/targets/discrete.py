"""The values that a target can take: any number, a whole number, or one of a finite set.

To add a kind of target, write a class with the three methods of `Support`, and return it from
`Targets.outcome`. Draws, intervals and chances then all keep to it.
"""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Bools, Floats

_FEWEST_ROWS = 20
_MOST_DISTINCT = 0.5  # as a share of the rows; where values seldom repeat, rounding changes nothing
# A count's RMSE must exceed this share of its spread. An exact function is whole only where its
# inputs are.
_LEAST_ERROR = 0.1
_LEAST_SHARE_NEAR_ZERO = 0.02


class Support(Protocol):
    """A set of possible values. Each method must be monotonic."""

    def nearest(self, values: Floats) -> Floats:
        """Return the nearest possible values."""

    def floor(self, values: Floats) -> Floats:
        """Return the greatest possible values that are not above these."""

    def ceil(self, values: Floats) -> Floats:
        """Return the least possible values that are not below these."""


class Continuous:
    """The support of a target that can be any number."""

    def nearest(self, values: Floats) -> Floats:
        return values

    floor = ceil = nearest


class Whole:
    """The support of a target that is a whole number, such as a count."""

    def nearest(self, values: Floats) -> Floats:
        return np.round(values) + 0.0  # the sum turns -0 into 0

    def floor(self, values: Floats) -> Floats:
        return np.floor(values) + 0.0

    def ceil(self, values: Floats) -> Floats:
        return np.ceil(values) + 0.0


@storable("discrete")
@dataclass(frozen=True)
class Discrete:
    """A finite set of values, such as 0 and 1 for pass/fail, or 1, 2, 3 for grades in order.

    A prediction is the mean and may lie between them. Every draw is one of them.
    """

    values: Floats  # in rising order
    labels: list[str] = field(default_factory=list)  # the user's word for each value, if any

    def __post_init__(self) -> None:
        require(self.values.ndim == 1 and len(self.values) > 1, "the values of a target")
        require(np.isfinite(self.values).all(), "the values of a target")
        require((np.diff(self.values) > 0).all(), "the values of a target")
        require(len(self.labels) in (0, len(self.values)), "the labels of a target")

    def nearest(self, values: Floats) -> Floats:
        midpoints = (self.values[:-1] + self.values[1:]) / 2
        return self.values[np.searchsorted(midpoints, values)]

    def floor(self, values: Floats) -> Floats:
        return self.values[np.searchsorted(self.values[1:], values, side="right")]

    def ceil(self, values: Floats) -> Floats:
        return self.values[np.searchsorted(self.values[:-1], values)]


def are_counts(Y: Floats, rmse: Floats) -> Bools:
    """Tell which targets are whole numbers that repeat, and that the model does not explain."""
    is_count = ~(Y % 1 > 0).any(axis=0) & ((~np.isnan(Y)).sum(axis=0) >= _FEWEST_ROWS)
    for target in np.flatnonzero(is_count):
        values = Y[~np.isnan(Y[:, target]), target]
        do_repeat = len(np.unique(values)) <= _MOST_DISTINCT * len(values)
        is_count[target] = do_repeat and rmse[target] > _LEAST_ERROR * values.std()
    return is_count


def stop_at_zero(Y: Floats) -> Bools:
    """Tell which targets are often 0 or 1, and never less. A count of that kind ends at zero."""
    n_near = ((Y == 0) | (Y == 1)).sum(axis=0)
    return ~(Y < 0).any(axis=0) & (n_near > _LEAST_SHARE_NEAR_ZERO * (~np.isnan(Y)).sum(axis=0))
