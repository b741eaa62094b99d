"""Predictors without weights, which apply a function to each cell or to each row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Floats

LARGEST_EXPONENT = 700.0  # a little more overflows
LEAST_POSITIVE = 1e-300

FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda x: x,
    "exp": lambda x: np.exp(np.minimum(x, LARGEST_EXPONENT)),
    "log": lambda x: np.log(np.maximum(x, LEAST_POSITIVE, dtype=np.float64)),
    "square": np.square,
    "expit": lambda x: 1 / (1 + np.exp(np.minimum(-x, LARGEST_EXPONENT))),
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
}


@storable("elementwise")
@dataclass(frozen=True)
class Elementwise:
    """A predictor that applies one of `FUNCTIONS` to each column, or a single one to them all."""

    functions: list[str]

    def __post_init__(self) -> None:
        require(set(self.functions) <= set(FUNCTIONS), "an unknown function")

    def predict(self, X: Floats) -> Floats:
        require(len(self.functions) in (1, X.shape[1]), "a function for each column")
        if len(set(self.functions)) == 1:
            return FUNCTIONS[self.functions[0]](X)
        pairs = zip(self.functions, X.T, strict=True)
        return np.column_stack([FUNCTIONS[name](column) for name, column in pairs])


@storable("clip")
@dataclass(frozen=True)
class Clip:
    """A predictor that clips each column to its own bounds, which may be infinite."""

    low: Floats
    high: Floats

    def __post_init__(self) -> None:
        require(self.low.shape == self.high.shape and (self.low <= self.high).all(), "limits")

    def predict(self, X: Floats) -> Floats:
        require(self.low.shape == X.shape[1:], "limits for each column")
        return np.clip(X, self.low, self.high)


@storable("standardise-rows")
@dataclass(frozen=True)
class StandardiseRows:
    """The standard normal variate (SNV): each row less its mean, over its standard deviation.

    A row that is flat but for rounding becomes zeros.
    """

    flat: float = 1e-12  # a row is flat if its deviation is below this share of its mean

    def predict(self, X: Floats) -> Floats:
        means = X.mean(axis=1, keepdims=True, dtype=np.float64)
        centred = X - means
        deviations = np.sqrt(np.mean(centred**2, axis=1, keepdims=True))
        return centred / np.where(deviations > self.flat * np.abs(means), deviations, np.inf)
