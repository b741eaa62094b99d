"""The range of each training column, which serves as the `Domain` in file format 1."""

from dataclasses import dataclass

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Floats


@storable("extent")
@dataclass(frozen=True)
class Extent:
    """A finite range for each input. A value beyond it is far outside the training data."""

    low: Floats
    high: Floats

    def __post_init__(self) -> None:
        require(self.low.ndim == 1 and self.low.shape == self.high.shape, "training ranges")
        require(np.isfinite([self.low, self.high]).all(), "training ranges")

    def distance(self, inputs: Floats) -> Floats:
        return np.where(self.blame(inputs).any(axis=1), np.inf, 0.0)

    def blame(self, inputs: Floats) -> Floats:
        return ((inputs < self.low) | (inputs > self.high)).astype(np.float32)
