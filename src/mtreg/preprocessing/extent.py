"""How far the training data reaches, and which later rows lie well beyond it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Bools, Floats, row_blocks

_BLOCK_ROWS = 16_384
_TAIL_SAMPLE_ROWS = 5_000
_TAIL_SHARE = 0.05
_TAIL_LENGTHS = 3.0
_SPANS = 0.5
_LARGEST = np.finfo(np.float64).max


@storable("extent")
@dataclass(frozen=True)
class Extent:
    """Finite limits for each input. A value beyond them is far outside the training data."""

    low: Floats
    high: Floats

    def __post_init__(self) -> None:
        require(self.low.ndim == 1 and self.low.shape == self.high.shape, "training ranges")
        require(np.isfinite([self.low, self.high]).all(), "training ranges")

    @classmethod
    def fit(cls, X: Floats, is_watched: Bools) -> Self:
        """The range, widened by half of itself or, if more, by three times its outer 5%.

        The second margin keeps the next record of a long-tailed column from raising an alarm.
        """
        least, most = X.min(axis=0).astype(np.float64), X.max(axis=0).astype(np.float64)
        sample = X[:: 1 + len(X) // _TAIL_SAMPLE_ROWS]
        lower, upper = np.quantile(sample, [_TAIL_SHARE, 1 - _TAIL_SHARE], axis=0)
        with np.errstate(over="ignore"):
            margin = (most - least) * max(_SPANS, 15 / len(X))  # few rows understate the range
            margin = np.where(most > least, margin, np.abs(most))
            low = least - np.maximum(margin, _TAIL_LENGTHS * (lower - least))
            high = most + np.maximum(margin, _TAIL_LENGTHS * (most - upper))
        is_watched = is_watched & (margin > 0)  # a column of zeros gives no sense of scale
        return cls(
            np.where(is_watched, np.maximum(low, -_LARGEST), -_LARGEST),
            np.where(is_watched, np.minimum(high, _LARGEST), _LARGEST),
        )

    def beyond(self, X: Floats) -> tuple[int, Bools]:
        """The number of rows with a cell beyond the limits, and which inputs have such cells."""
        n_rows, inputs = 0, np.zeros(len(self.low), dtype=bool)
        for block in row_blocks(len(X), _BLOCK_ROWS):
            is_far = (X[block] < self.low) | (X[block] > self.high)
            n_rows += int(is_far.any(axis=1).sum())
            inputs |= is_far.any(axis=0)
        return n_rows, inputs
