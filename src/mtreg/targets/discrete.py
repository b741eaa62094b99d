"""Targets that take only some values: pass/fail, grades, and counts."""

from dataclasses import dataclass, field

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Floats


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
        """Return the nearest value that the target can take."""
        midpoints = (self.values[:-1] + self.values[1:]) / 2
        return self.values[np.searchsorted(midpoints, values)]
