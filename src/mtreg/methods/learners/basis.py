"""Ridge regression on radial basis functions: all rows at once, or summed over blocks of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import block_diag, solve_triangular

from mtreg.base.threads import parallel_map
from mtreg.data.folds import Fold
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.tuned_ridge import fit_ridge
from mtreg.numerics.arrays import Floats, Ints, row_blocks
from mtreg.numerics.cholesky import lower_factor
from mtreg.numerics.kernels import KERNELS, decay, kernel_matrix, lift_centers, lift_rows, whitener
from mtreg.numerics.moments import Moments, NormalEquations
from mtreg.numerics.ridge import leave_one_out
from mtreg.numerics.search import descend
from mtreg.predictors.primitives import KernelExpansion
from mtreg.predictors.scaling import Scaler

BLOCK_ROWS = 4096  # tables up to this long are fitted all at once
_BLOCK_BYTES = 20 * 10**6  # enough rows for the symmetric product to run at full speed
_CACHED_ROWS = 256  # short enough for the kernel's passes to stay in the cache
_COLUMN_MULTIPLE = 8  # the product is quickest on whole vector registers
_FARTHEST = 1e9  # in widths; the square of an outlier must not overflow float32
_MOST_ROWS_IN_FLOAT64 = 20_000
PENALTIES = np.logspace(-8, 4, 25)
_RELATIVE_PENALTIES = np.logspace(-12, 1, 14)
_FIRST_FROM_THE_TOP = 6


def precision_for(n_rows: int) -> DTypeLike:
    """Return the precision of the blocks' products: float32, twice as quick, for many rows.

    Their sums over the blocks are always float64.
    """
    return np.float32 if n_rows > _MOST_ROWS_IN_FLOAT64 else np.float64


class BasisFit(NamedTuple):
    basis: "Basis"
    coef: Floats  # (features, targets)
    intercept: Floats
    penalties: Floats
    held_out: Floats

    def predict(self, X: Floats) -> Floats:
        return self.basis.features(X) @ self.coef + self.intercept

    def as_fit(self) -> Fit:
        return Fit(self.basis.expansion(self.coef, self.intercept), self.held_out)

    @property
    def linear_coef(self) -> Floats:
        """The coefficients on the inputs themselves, as (inputs, targets)."""
        if not self.basis.linear:
            return np.zeros((len(self.basis.metric), len(self.intercept)))
        return self.basis.linear * self.coef[len(self.basis.centers) :]


@dataclass(frozen=True)
class Basis:
    """The features k(x ∘ metric, centre ∘ metric), followed by `linear` times x if that is not 0.

    A whitened basis penalises the function's norm in the kernel's space, not its coefficients.
    """

    kernel: str
    centers: Floats
    metric: Floats
    whitened: bool = False
    linear: float = 0.0

    @property
    def n_features(self) -> int:
        return len(self.centers) + (len(self.metric) if self.linear else 0)

    def features(self, X: Floats, dtype: DTypeLike = np.float64, spare: int = 0) -> Floats:
        """Return the features of some rows, with `spare` further columns for the caller to fill."""
        n_centers = len(self.centers)
        centers = np.zeros((len(self._lifted), self.n_features + spare), dtype)
        # The Gaussian's factor goes into the product, which saves a pass over the features.
        factor, kernel = (-0.5, decay) if self.kernel == "gaussian" else (1, KERNELS[self.kernel])
        centers[:, :n_centers] = factor * self._lifted
        rows = lift_rows((X * self.metric).clip(-_FARTHEST, _FARTHEST), dtype)
        features = np.empty((len(X), centers.shape[1]), dtype)
        for block in row_blocks(len(X), _CACHED_ROWS):
            kernel(np.matmul(rows[block], centers, out=features[block]))
        if self.linear:
            features[:, n_centers : self.n_features] = self.linear * X
        return features

    def expansion(self, coef: Floats, intercept: Floats) -> KernelExpansion:
        """Return the predictor with these coefficients, for a basis without linear features."""
        return KernelExpansion(self.kernel, self.centers, self.metric, coef, intercept)

    def design(self, X: Floats) -> tuple[Floats, Floats | None]:
        """Return a design on which ridge has this basis's penalty, and the map from its solution.

        If the rows are the centres, the design is the kernel between them, and the map is None.
        """
        if not self.whitened:
            return self.features(X), np.eye(self.n_features)
        if not self.linear and np.array_equal(X, self.centers):
            return self.roughness, None
        whiten = whitener(self.roughness)
        return self.features(X) @ whiten, whiten

    def fit(self, problem: Problem, penalties: Floats = PENALTIES) -> BasisFit:
        """Fit all rows at once, with each target's penalty chosen as in `fit_ridge`."""
        design, to_coef = self.design(problem.X)
        fit = fit_ridge(design, problem, penalties, is_kernel=to_coef is None)
        return BasisFit(self, fit.coef if to_coef is None else to_coef @ fit.coef, *fit[1:])

    def fit_in_blocks(
        self, problem: Problem, folds: Sequence[Fold], penalty: float | None = None
    ) -> BasisFit:
        """Fit from sums over blocks of rows. Each fold's own sums follow by subtraction.

        A penalty of None is chosen on the first fold.
        """
        coef = np.zeros((self.n_features, problem.n_targets))
        intercept, penalties = np.zeros((2, problem.n_targets))
        held_out = np.full(problem.Y.shape, np.nan)
        for rows, columns in problem.complete_parts():
            part, chosen = problem.targets(columns), penalty
            left_out = [np.setdiff1d(rows, fold.train) for fold in folds]
            sums = [self.moments(part, some, np.float64) for some in left_out]
            summed = np.concatenate([rows[:0], *left_out])
            if len(np.unique(summed)) == len(summed):
                everything = sum(sums, self.moments(part, np.setdiff1d(rows, summed), np.float64))
            else:
                everything = self.moments(part, rows, np.float64)
            for fold, some, own in zip(folds, left_out, sums, strict=True):
                if len(some) < len(rows) or chosen is None:
                    fit = self.validate(everything - own, part.rows(fold.test), chosen, np.float64)
                    held_out[np.ix_(fold.test, columns)], chosen = fit.held_out, fit.penalties[0]
            equations = NormalEquations(everything, self.roughness, np.float64)
            penalties[columns] = chosen
            coef[:, columns], intercept[columns] = equations.solve(penalties[columns])
        return BasisFit(self, coef, intercept, penalties, held_out)

    def moments(
        self, problem: Problem, rows: Ints, dtype: DTypeLike, scaler: Scaler | None = None
    ) -> Moments:
        """Return the moments of rows with no missing target. `scaler` standardises X by blocks."""
        n_features = self.n_features
        n_columns = n_features + 1 + problem.n_targets
        spare = n_columns - n_features + -n_columns % _COLUMN_MULTIPLE

        def sum_block(block: slice) -> Moments:
            chosen = rows[block]
            X = problem.X[chosen] if scaler is None else scaler.transform(problem.X[chosen])
            augmented = self.features(X, dtype, spare)
            augmented[:, n_features:] = 1
            augmented[:, n_features + 1 : n_columns] = problem.Y[chosen]
            return Moments.of(augmented, problem.weights[chosen], n_features)

        total = Moments.zeros(n_features, problem.n_targets)
        block_rows = _BLOCK_BYTES // (np.dtype(dtype).itemsize * max(n_columns, 700))
        for part in parallel_map(sum_block, list(row_blocks(len(rows), block_rows))):
            total.add(part)
        return total

    def validate(
        self, training: Moments, validation: Problem, penalty: float | None, dtype: DTypeLike
    ) -> BasisFit:
        """Solve summed moments, with the penalty that best predicts rows which they leave out."""
        equations = NormalEquations(training, self.roughness, dtype)
        design = self.features(validation.X, dtype)

        def attempt(tried: float) -> tuple[float, BasisFit]:
            coef, intercept = equations.solve(tried)
            held_out = design @ coef.astype(dtype) + intercept
            fit = BasisFit(self, coef, intercept, np.full(len(intercept), tried), held_out)
            return validation.loss(held_out), fit

        if penalty is not None:
            return attempt(penalty)[1]
        penalties = equations.scale * _RELATIVE_PENALTIES
        # Much smaller ones would vanish beside the rounding, and all give the same fit.
        usable = [*penalties[:-1][penalties[:-1] > equations.rounding / 10], penalties[-1]]
        return descend(attempt, usable, start=max(0, len(usable) - _FIRST_FROM_THE_TOP))[1]

    def leave_one_out(
        self, fit: BasisFit, moments: Moments, rows: Problem, dtype: DTypeLike
    ) -> Floats:
        """Return leave-one-out predictions for some of the rows that `fit` was solved on."""
        features = self.features(rows.X)
        fitted = features @ fit.coef + fit.intercept
        equations = NormalEquations(moments, self.roughness, dtype)
        leverages = rows.weights * equations.leverages(features, fit.penalties[0])
        return leave_one_out(np.where(rows.measured, rows.Y, fitted), fitted, leverages[:, None])

    @cached_property
    def roughness(self) -> Floats:
        """The matrix P in the penalty cᵀPc."""
        if not self.whitened:
            return np.eye(self.n_features)
        scaled = self.centers * self.metric
        kernel = kernel_matrix(self.kernel, scaled, scaled)
        return block_diag(kernel, np.eye(len(self.metric))) if self.linear else kernel

    @cached_property
    def _lifted(self) -> Floats:
        return lift_centers(self.centers * self.metric)


@dataclass(frozen=True)
class OrthonormalBasis(Basis):
    """A whitened basis whose features are whitened before they are summed, at twice the cost.

    Summing squares the features' condition number. For a wide Gaussian kernel that loses the very
    digits which a target without noise needs.
    """

    def features(self, X: Floats, dtype: DTypeLike = np.float64, spare: int = 0) -> Floats:
        features = super().features(X, dtype, spare)
        own = features[:, : self.n_features]
        own[:] = solve_triangular(self._factor, own.T, lower=True, check_finite=False).T
        return features

    def expansion(self, coef: Floats, intercept: Floats) -> KernelExpansion:
        return super().expansion(solve_triangular(self._factor.T, coef), intercept)

    @cached_property
    def roughness(self) -> Floats:
        return np.eye(self.n_features)

    @cached_property
    def _factor(self) -> Floats:
        scaled = self.centers * self.metric
        kernel = kernel_matrix(self.kernel, scaled, scaled)
        # The kernel's rounding errors grow with the centres' squared lengths.
        rounding = 1e-15 * len(kernel) * (1 + (scaled**2).sum(axis=1))
        kernel.flat[:: len(kernel) + 1] += rounding
        return lower_factor(kernel.T)
