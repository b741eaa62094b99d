"""The shapes that fitted methods take: plain arrays that predict, and that a file can hold."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Floats, Ints, row_blocks
from mtreg.numerics.kernels import KERNELS, kernel_matrix

_KERNEL_BLOCK_CELLS = 2**18


class Predictor(Protocol):
    def predict(self, X: Floats) -> Floats:
        """(rows, inputs) to (rows, outputs)."""


@storable("linear")
@dataclass(frozen=True)
class Linear:
    coef: Floats  # (inputs, outputs)
    intercept: Floats

    def __post_init__(self) -> None:
        require(self.coef.ndim == 2, "linear coefficients")
        require(self.intercept.shape == self.coef.shape[1:], "linear intercepts")

    def predict(self, X: Floats) -> Floats:
        return X @ self.coef + self.intercept


@storable("kernel-expansion")
@dataclass(frozen=True)
class KernelExpansion:
    """Σ_l coef_l · k(x ∘ metric, centre_l ∘ metric) + intercept."""

    kernel: str
    centers: Floats  # (centres, inputs)
    metric: Floats  # one over the width along each input
    coef: Floats  # (centres, outputs)
    intercept: Floats

    def __post_init__(self) -> None:
        require(self.kernel in KERNELS, "an unknown kernel")
        require(self.centers.ndim == 2 and self.coef.ndim == 2, "kernel shapes")
        require(self.metric.shape == self.centers.shape[1:], "kernel widths")
        require(self.coef.shape == (len(self.centers), len(self.intercept)), "kernel coefficients")

    def predict(self, X: Floats) -> Floats:
        centers = self.centers * self.metric
        predictions = np.empty((len(X), len(self.intercept)))
        for block in row_blocks(len(X), max(64, _KERNEL_BLOCK_CELLS // max(len(centers), 1))):
            features = kernel_matrix(self.kernel, X[block] * self.metric, centers)
            predictions[block] = features @ self.coef + self.intercept
        return predictions


@storable("side-by-side")
@dataclass(frozen=True)
class SideBySide:
    """Predictors that each give some of the outputs. An output that none gives is 0."""

    parts: list[Predictor]
    columns: list[Ints]
    n_outputs: int

    def __post_init__(self) -> None:
        require(len(self.parts) == len(self.columns), "parts without outputs")

    def predict(self, X: Floats) -> Floats:
        predictions = np.zeros((len(X), self.n_outputs))
        for part, columns in zip(self.parts, self.columns, strict=True):
            predictions[:, columns] = part.predict(X)
        return predictions


@storable("blend")
@dataclass(frozen=True)
class Blend:
    """A weighted sum of predictors, with one weight for each of them and each output."""

    parts: list[Predictor]
    weights: Floats  # (parts, outputs)

    def __post_init__(self) -> None:
        require(self.weights.ndim == 2 and len(self.weights) == len(self.parts), "blend weights")

    def predict(self, X: Floats) -> Floats:
        predictions = np.zeros((len(X), self.weights.shape[1]))
        for part, weights in zip(self.parts, self.weights, strict=True):
            predictions += weights * part.predict(X)
        return predictions


@storable("composition")
@dataclass(frozen=True)
class Composition:
    """One predictor applied to the outputs of another."""

    inner: Predictor
    outer: Predictor

    def predict(self, X: Floats) -> Floats:
        return self.outer.predict(self.inner.predict(X))
