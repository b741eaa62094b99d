"""Weighted ridge regression for many targets, and its exact leave-one-out.

The objective is Σ w_i ‖y_i − b − f(x_i)‖² + penalty · ‖f‖², with the intercept b free.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve

from mtreg.numerics.arrays import Floats, Ints
from mtreg.numerics.cholesky import inverse_of_factor, lower_factor


@dataclass(frozen=True)
class RidgeEigenbasis:
    """The eigendecomposition D Dᵀ = basis · diag(values) · basisᵀ of a centred, weighted design."""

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
        """Return coefficients (columns, targets) and intercepts. Penalties may be per target."""
        means, projected = self._project(Y)
        coef = self.to_coef @ (projected / (self.values[:, None] + penalties))
        return coef, means - self.column_means @ coef

    def predict_path(self, design: Floats, Y: Floats, penalties: Floats) -> Floats:
        """Return predictions for new rows of the design, as (rows, penalties, targets)."""
        means, projected = self._project(Y)
        coordinates = (design - self.column_means) @ self.to_coef
        return means + _along_path(coordinates, 1 / (self.values[:, None] + penalties), projected)

    def leave_one_out(self, Y: Floats, penalties: Floats, duplicates: Ints | None = None) -> Floats:
        """Return each row's prediction by the fit without it, as (rows, penalties, targets)."""
        means, projected = self._project(Y)
        shrinkage = self.values[:, None] / (self.values[:, None] + penalties)  # (rank, penalties)
        fitted = _along_path(self.basis, shrinkage, projected)
        fitted /= np.sqrt(self.weights)[:, None, None]
        leverage = self.basis**2 @ shrinkage + (self.weights / self.weights.sum())[:, None]
        return means + leave_one_out((Y - means)[:, None], fitted, leverage[:, :, None], duplicates)

    def _project(self, Y: Floats) -> tuple[Floats, Floats]:
        means = self.weights @ Y / self.weights.sum()
        return means, self.basis.T @ ((Y - means) * np.sqrt(self.weights)[:, None])


class KernelFactors:
    """A kernel ridge solver with a Cholesky factor for each of a few penalties."""

    def __init__(self, kernel: Floats, weights: Floats, penalties: Floats) -> None:
        self._weights, self._factors = weights, {}
        for penalty in penalties:
            system = kernel.copy().T  # the layout that LAPACK wants
            system.flat[:: len(system) + 1] += penalty / weights
            self._factors[penalty] = lower_factor(system)

    def solve(self, Y: Floats, penalties: Floats | float) -> tuple[Floats, Floats]:
        coef, intercept = np.empty(Y.shape), np.empty(Y.shape[1])
        for penalty in np.unique(penalties):
            own = np.broadcast_to(penalties == penalty, len(intercept))
            ones = self._divide(np.ones(len(Y)), penalty)
            intercept[own] = ones @ Y[:, own] / ones.sum()
            coef[:, own] = self._divide(Y[:, own] - intercept[own], penalty)
        return coef, intercept

    def predict_path(self, design: Floats, Y: Floats, penalties: Floats) -> Floats:
        solutions = (self.solve(Y, penalty) for penalty in penalties)
        return np.stack([design @ coef + intercept for coef, intercept in solutions], axis=1)

    def leave_one_out(self, Y: Floats, penalties: Floats, duplicates: Ints | None = None) -> Floats:
        path = []
        for penalty in penalties:
            inverse = inverse_of_factor(self._factors[penalty])
            ones, noise = self._divide(np.ones(len(Y)), penalty), penalty / self._weights
            leverage = 1 - noise * (np.einsum("ij,ij->j", inverse, inverse) - ones**2 / ones.sum())
            fitted = Y - noise[:, None] * self.solve(Y, penalty)[0]
            path.append(leave_one_out(Y, fitted, leverage[:, None], duplicates))
        return np.stack(path, axis=1)

    def _divide(self, sides: Floats, penalty: float) -> Floats:
        return cho_solve((self._factors[penalty], True), sides, check_finite=False)


def leave_one_out(
    Y: Floats, fitted: Floats, leverage: Floats, duplicates: Ints | None = None
) -> Floats:
    """Return a linear smoother's leave-one-out predictions. The three arrays broadcast.

    Rows that share a label in `duplicates` must have equal inputs, and are left out together.
    """
    own_part: Floats = leverage * Y
    if duplicates is not None and duplicates.max() + 1 < len(duplicates):
        leverage = _sum_over_duplicates(leverage, duplicates)
        own_part = _sum_over_duplicates(own_part, duplicates)
    # A leverage of 1 means that no other row is left, and the prediction is then 0.
    return (fitted - own_part) / np.where(leverage < 1 - 1e-12, 1 - leverage, np.inf)


def _positive_eigenpairs(gram: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(gram)
    first = np.searchsorted(values, max(1e-14 * values[-1], 1e-20), side="right")
    return values[first:], np.ascontiguousarray(vectors[:, first:])


def _along_path(rows: Floats, factors: Floats, projected: Floats) -> Floats:
    """Return rows · diag(factors[:, p]) · projected for every p, by one matrix product."""
    n_penalties, n_targets = factors.shape[1], projected.shape[1]
    scaled = factors[:, :, None] * projected[:, None, :]
    product = rows @ scaled.reshape(len(factors), n_penalties * n_targets)
    return product.reshape(len(rows), n_penalties, n_targets)


def _sum_over_duplicates(values: Floats, duplicates: Ints) -> Floats:
    n_rows = len(duplicates)
    membership = sparse.csr_array((np.ones(n_rows), (duplicates, np.arange(n_rows))))
    return (membership @ values.reshape(n_rows, -1))[duplicates].reshape(values.shape)
