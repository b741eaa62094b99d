"""Weighted ridge regression for many targets, and its exact leave-one-out.

The objective is Σ w_i ‖y_i − b − f(x_i)‖² + penalty · ‖f‖², with the intercept b free.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve, cholesky, lapack

from mtreg.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Spectrum:
    """A centred, weighted design D, as D Dᵀ = basis · diag(values) · basisᵀ."""

    basis: Floats  # (rows, rank), orthonormal columns
    values: Floats  # (rank,)
    to_coef: Floats  # (columns, rank): turns a solution in the basis into coefficients
    column_means: Floats
    weights: Floats

    @classmethod
    def of_features(cls, features: Floats, weights: Floats) -> Self:
        """Decompose the smaller of the two Gram matrices of a feature matrix."""
        means = weights @ features / weights.sum()
        design = (features - means) * np.sqrt(weights)[:, None]
        if design.shape[1] < len(design):
            values, vectors = _positive_eigenpairs(design.T @ design)
            roots = np.sqrt(values)
            return cls(design @ (vectors / roots), values, vectors * roots, means, weights)
        values, basis = _positive_eigenpairs(design @ design.T)
        return cls(basis, values, design.T @ basis, means, weights)

    @classmethod
    def of_kernel(cls, kernel: Floats, weights: Floats) -> Self:
        """Decompose a square kernel matrix. The coefficients are then one per training row."""
        shares = weights / weights.sum()
        means = shares @ kernel
        roots = np.sqrt(weights)
        centred = kernel - means - (means - means @ shares)[:, None]
        centred *= roots
        centred *= roots[:, None]
        values, basis = _positive_eigenpairs(centred)
        to_coef = basis * roots[:, None]
        # Exact coefficients sum to zero; a small penalty would magnify the rounding error.
        to_coef -= np.outer(shares, to_coef.sum(axis=0))
        return cls(basis, values, to_coef, means, weights)

    def solve(self, Y: Floats, penalties: Floats | float) -> tuple[Floats, Floats]:
        """Coefficients (columns, targets) and intercepts, for one penalty or one per target."""
        means, projected = self._project(Y)
        coef = self.to_coef @ (projected / (self.values[:, None] + penalties))
        return coef, means - self.column_means @ coef

    def predict_path(self, design: Floats, Y: Floats, penalties: Floats) -> Floats:
        """Predictions for new rows of the design, as (rows, penalties, targets)."""
        means, projected = self._project(Y)
        coordinates = (design - self.column_means) @ self.to_coef
        return means + _along_path(coordinates, 1 / (self.values[:, None] + penalties), projected)

    def leave_one_out(self, Y: Floats, penalties: Floats, twins: Ints | None = None) -> Floats:
        """Each row predicted by the fit without it, as (rows, penalties, targets)."""
        means, projected = self._project(Y)
        shrinkage = self.values[:, None] / (self.values[:, None] + penalties)  # (rank, penalties)
        fitted = _along_path(self.basis, shrinkage, projected)
        fitted /= np.sqrt(self.weights)[:, None, None]
        leverage = self.basis**2 @ shrinkage + (self.weights / self.weights.sum())[:, None]
        return means + leave_one_out((Y - means)[:, None], fitted, leverage[:, :, None], twins)

    def _project(self, Y: Floats) -> tuple[Floats, Floats]:
        means = self.weights @ Y / self.weights.sum()
        return means, self.basis.T @ ((Y - means) * np.sqrt(self.weights)[:, None])


class KernelFactor:
    """A kernel's `Spectrum` for one penalty only, by Cholesky, at a tenth of the cost."""

    def __init__(self, kernel: Floats, weights: Floats, penalty: float) -> None:
        self._noise = penalty / weights
        system = kernel.copy()
        system.flat[:: len(system) + 1] += self._noise
        self._factor = cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
        self._ones = cho_solve((self._factor, True), np.ones(len(system)), check_finite=False)

    def solve(self, Y: Floats, _: object = None) -> tuple[Floats, Floats]:
        intercept = self._ones @ Y / self._ones.sum()
        return cho_solve((self._factor, True), Y - intercept, check_finite=False), intercept

    def predict_path(self, design: Floats, Y: Floats, _: object = None) -> Floats:
        coef, intercept = self.solve(Y)
        return (design @ coef + intercept)[:, None]

    def leave_one_out(self, Y: Floats, _: object = None, twins: Ints | None = None) -> Floats:
        inverse = lapack.dtrtri(self._factor, lower=True)[0]
        diagonal = np.einsum("ij,ij->j", inverse, inverse) - self._ones**2 / self._ones.sum()
        fitted = Y - self._noise[:, None] * self.solve(Y)[0]
        return leave_one_out(Y, fitted, 1 - (self._noise * diagonal)[:, None], twins)[:, None]


def leave_one_out(Y: Floats, fitted: Floats, leverage: Floats, twins: Ints | None = None) -> Floats:
    """What a linear smoother predicts for each row without it. The three arrays broadcast.

    Rows that share a label in `twins` must have equal inputs, and are left out together.
    """
    own_part: Floats = leverage * Y
    if twins is not None and twins.max() + 1 < len(twins):
        leverage, own_part = _sum_over_twins(leverage, twins), _sum_over_twins(own_part, twins)
    # A leverage of 1 means that no other row is left, and the prediction is then 0.
    return (fitted - own_part) / np.where(leverage < 1 - 1e-12, 1 - leverage, np.inf)


def _positive_eigenpairs(gram: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(gram)
    first = np.searchsorted(values, max(1e-14 * values[-1], 1e-20), side="right")
    return values[first:], np.ascontiguousarray(vectors[:, first:])


def _along_path(rows: Floats, factors: Floats, projected: Floats) -> Floats:
    """rows · diag(factors[:, p]) · projected for every p, as one matrix product."""
    n_penalties, n_targets = factors.shape[1], projected.shape[1]
    scaled = factors[:, :, None] * projected[:, None, :]
    product = rows @ scaled.reshape(len(factors), n_penalties * n_targets)
    return product.reshape(len(rows), n_penalties, n_targets)


def _sum_over_twins(values: Floats, twins: Ints) -> Floats:
    n_rows = len(twins)
    membership = sparse.csr_array((np.ones(n_rows), (twins, np.arange(n_rows))))
    return (membership @ values.reshape(n_rows, -1))[twins].reshape(values.shape)
