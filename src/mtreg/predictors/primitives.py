"""The primitive predictors to which every fitted method is lowered, so that a file can hold it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Floats, Ints, row_blocks
from mtreg.numerics.kernels import KERNELS, lift_centers, lift_rows

_KERNEL_BLOCK_CELLS = 2**18


class Predictor(Protocol):
    def predict(self, X: Floats) -> Floats:
        """Map an array of (rows, inputs) to one of (rows, outputs)."""


class Readable(ABC):
    """A fitted model in a form that people can read, such as rules, and lowered to predict."""

    @cached_property
    def lowered(self) -> Predictor:
        return self._lower()

    def predict(self, X: Floats) -> Floats:
        return self.lowered.predict(X)

    @abstractmethod
    def _lower(self) -> Predictor: ...


@storable("linear")
@dataclass(frozen=True)
class Linear:
    coef: Floats  # (inputs, outputs)
    intercept: Floats

    def __post_init__(self) -> None:
        require(self.coef.ndim == 2, "linear coefficients")
        require(self.intercept.shape == self.coef.shape[1:], "linear intercepts")

    @classmethod
    def constant(cls, values: Floats, n_inputs: int) -> Self:
        return cls(np.zeros((n_inputs, len(values))), values)

    def predict(self, X: Floats) -> Floats:
        return X @ self.coef + self.intercept


@storable("rescale")
@dataclass(frozen=True)
class Rescale:
    """The map (x − center) ∘ factor + offset. Unlike `Linear`, it stays exact at a large center."""

    center: Floats
    factor: Floats
    offset: Floats

    def __post_init__(self) -> None:
        require(self.center.shape == self.factor.shape == self.offset.shape, "scaling shapes")

    def predict(self, X: Floats) -> Floats:
        require(self.center.shape == X.shape[-1:], "a scaling of another number of columns")
        values = X - self.center
        values *= self.factor
        values += self.offset
        return values


@storable("kernel-expansion")
@dataclass(frozen=True)
class KernelExpansion:
    """The predictor Σ_l coef_l · k(x ∘ metric, centre_l ∘ metric) + intercept."""

    kernel: str
    centers: Floats  # (centres, inputs)
    metric: Floats  # one over the width along each input
    coef: Floats  # (centres, outputs)
    intercept: Floats
    # Further columns of the centres, kept apart so that the links of a chain can share `centers`.
    added: Floats | None = None

    def __post_init__(self) -> None:
        require(self.kernel in KERNELS, "an unknown kernel")
        require(self.centers.ndim == 2 and self.coef.ndim == 2, "kernel shapes")
        require(self.metric.shape == self.whole_centers.shape[1:], "kernel widths")
        require(self.coef.shape == (len(self.centers), len(self.intercept)), "kernel coefficients")

    @property
    def whole_centers(self) -> Floats:
        return self.centers if self.added is None else np.hstack([self.centers, self.added])

    @cached_property
    def _kept_lifted(self) -> Floats:
        return self._lifted()

    def _lifted(self) -> Floats:
        return lift_centers(self.whole_centers * self.metric)

    def predict(self, X: Floats) -> Floats:
        require(self.metric.shape == X.shape[1:], "a kernel on another number of inputs")
        # The lifted centres are cached, since lifting costs more than predicting a row. A link of a
        # chain does not cache them, since a long chain would hold too many copies.
        centers = self._kept_lifted if self.added is None else self._lifted()
        predictions = np.empty((len(X), len(self.intercept)))
        for block in row_blocks(len(X), max(64, _KERNEL_BLOCK_CELLS // max(len(self.coef), 1))):
            features = KERNELS[self.kernel](lift_rows(X[block] * self.metric) @ centers)
            predictions[block] = features @ self.coef + self.intercept
        return predictions


@storable("medoid-distances")
@dataclass(frozen=True)
class Distances:
    """A predictor of the distance from x ∘ metric to each medoid ∘ metric.

    It reads only as many of the first inputs as the medoids have.
    """

    medoids: Floats
    metric: Floats

    def __post_init__(self) -> None:
        require(self.medoids.ndim == 2 and len(self.medoids) > 0, "medoids")
        require(self.metric.shape == self.medoids.shape[1:], "the metric of the medoids")

    def predict(self, X: Floats) -> Floats:
        # Differences, unlike a matrix product, give duplicate rows exactly the same distances.
        inputs = X[:, : len(self.metric)]
        require(self.metric.shape == inputs.shape[1:], "medoids of another number of inputs")
        return np.column_stack(
            [np.linalg.norm((inputs - medoid) * self.metric, axis=1) for medoid in self.medoids]
        )


@storable("foreign")
@dataclass(frozen=True)
class Foreign:
    """A fitted regressor that cannot be lowered. A file can hold it only if it is mtreg's own."""

    regressor: Any

    def predict(self, X: Floats) -> Floats:
        return np.asarray(self.regressor.predict(X), dtype=np.float64).reshape(len(X), -1)


@storable("side-by-side")
@dataclass(frozen=True)
class SideBySide:
    """Predictors that each give some of the outputs. An output that none gives is 0."""

    parts: list[Predictor]
    columns: list[Ints]
    n_outputs: int

    def __post_init__(self) -> None:
        require(len(self.parts) == len(self.columns) > 0, "parts without outputs")
        given = np.concatenate(self.columns)
        require(((given >= 0) & (given < self.n_outputs)).all(), "a part for no output")
        require(len(np.unique(given)) == given.size, "two parts for one output")

    @classmethod
    def in_order(cls, parts: Sequence[Predictor]) -> Self:
        """Return the predictor whose k-th output is the single output of the k-th part."""
        return cls(list(parts), list(np.arange(len(parts))[:, None]), len(parts))

    def predict(self, X: Floats) -> Floats:
        predictions = np.zeros((len(X), self.n_outputs))
        for part, columns in zip(self.parts, self.columns, strict=True):
            predictions[:, columns] = _outputs(part, X, len(columns))
        return predictions


@storable("blend")
@dataclass(frozen=True)
class Blend:
    """A weighted sum of predictors, with one weight for each of them and each output."""

    parts: list[Predictor]
    weights: Floats  # (parts, outputs)

    def __post_init__(self) -> None:
        require(
            self.weights.ndim == 2 and len(self.weights) == len(self.parts) > 0, "blend weights"
        )

    def predict(self, X: Floats) -> Floats:
        predictions = np.zeros((len(X), self.weights.shape[1]))
        for part, weights in zip(self.parts, self.weights, strict=True):
            predictions += weights * _outputs(part, X, len(weights))
        return predictions


@storable("steps")
@dataclass(frozen=True)
class Composition:
    """A predictor that applies each step to the outputs of the one before."""

    steps: list[Predictor]

    def __post_init__(self) -> None:
        require(self.steps, "a predictor without steps")

    def predict(self, X: Floats) -> Floats:
        for step in self.steps:
            X = step.predict(X)
        return X


@storable("extend")
@dataclass(frozen=True)
class Extend:
    """A predictor that returns its inputs, followed by features computed from them."""

    features: Predictor

    def predict(self, X: Floats) -> Floats:
        return np.hstack([X, self.features.predict(X)])


@storable("select")
@dataclass(frozen=True)
class Select:
    """A predictor that returns some of its inputs, or if `inverted` all the others.

    Negative positions count from the end.
    """

    columns: Ints
    inverted: bool = False

    def predict(self, X: Floats) -> Floats:
        return np.delete(X, self.columns, axis=1) if self.inverted else X[:, self.columns]


def _outputs(part: Predictor, X: Floats, width: int) -> Floats:
    """Return a part's outputs, and check their width, as broadcasting would hide a damaged file."""
    outputs = part.predict(X)
    require(outputs.shape == (len(X), width), "a part with another number of outputs")
    return outputs
