"""Kernel ridge for methods that fit each target many times.

A target's width and penalty are chosen once. Each further model of it then costs one Cholesky
factorisation instead of an eigendecomposition per width, and shares the stored centres.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack

from mtreg.base.storable import require, storable
from mtreg.core.folds import Fold
from mtreg.core.problem import Fit, Problem
from mtreg.core.threads import parallel_map
from mtreg.learners.base_models import BaseModels, side_by_side
from mtreg.learners.basis import Basis, BasisFit
from mtreg.learners.kernel import LANDMARKS, PENALTIES
from mtreg.learners.tuned_ridge import fit_ridge
from mtreg.numerics.arrays import Floats, Ints
from mtreg.numerics.kernels import kernel_matrix
from mtreg.numerics.moments import Moments, NormalEquations
from mtreg.numerics.search import descend
from mtreg.predictors.primitives import KernelExpansion

TUNING_ROWS = 10_000
_KERNEL = "matern"
_WIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
_FOLDS = 5


@storable("extended-expansion")
@dataclass(frozen=True)
class ExtendedExpansion:
    """A kernel expansion on [X, added]. Many of these share one array of `centers`."""

    kernel: str
    centers: Floats  # (centres, inputs)
    added: Floats  # (centres, added inputs)
    metric: Floats
    coef: Floats
    intercept: Floats

    def __post_init__(self) -> None:
        require(self.centers.ndim == self.added.ndim == 2, "kernel shapes")
        require(len(self.centers) == len(self.added), "kernel centres")
        self._joined()

    def predict(self, X: Floats) -> Floats:
        return self._joined().predict(X)

    def _joined(self) -> KernelExpansion:
        centers = np.hstack([self.centers, self.added])
        return KernelExpansion(self.kernel, centers, self.metric, self.coef, self.intercept)


class _Setting(NamedTuple):
    width: float
    penalty: float


class KernelModels(BaseModels):
    """Matérn-3/2 kernel ridge: exact up to `LANDMARKS` rows, and on that many landmarks above."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._landmarks = problem.sample_index(LANDMARKS)
        self._centers = problem.X[self._landmarks]
        self._settings = _tune(problem.sample(TUNING_ROWS), self._centers)

    def extended(self, target: int, added: Floats, *, held_out: bool, variant: int = 0) -> Fit:
        return self._fit(np.array([target]), added, held_out)

    def alone(self, *, held_out: bool) -> Fit:
        alike = defaultdict(list)
        for part, (_, columns) in enumerate(self.problem.gapless_parts()):
            for column in columns:
                alike[part, self._settings[column]].append(column)
        groups = [np.array(columns) for columns in alike.values()]
        nothing = np.empty((self.problem.n_rows, 0))
        fits = parallel_map(lambda columns: self._fit(columns, nothing, held_out), groups)
        return side_by_side(list(fits), groups)

    def _fit(self, columns: Ints, added: Floats, held_out: bool) -> Fit:
        """Fit targets that have the same setting and the same gaps."""
        width, penalty = self._settings[columns[0]]
        problem = self.problem.targets(columns).with_inputs(np.hstack([self.problem.X, added]))
        basis = kernel_basis(_KERNEL, problem.X[self._landmarks], width)
        solver = (_Exact if problem.n_rows <= LANDMARKS else _Landmarks)(problem, basis, penalty)
        predictions = solver.held_out() if held_out else np.full(problem.Y.shape, np.nan)
        predictor = ExtendedExpansion(
            _KERNEL, self._centers, added[self._landmarks], basis.metric, *solver.solution
        )
        return Fit(predictor, predictions)


def kernel_basis(kernel: str, centers: Floats, width: float) -> Basis:
    """The kernel at `width` times the root mean square distance between two centres."""
    spread = np.sqrt(2 * centers.var(axis=0).sum())
    metric = np.full(centers.shape[1], 1 / (width * (spread if spread > 1e-6 else 1)))
    return Basis(kernel, centers, metric, whitened=True)


def tuned_kernel_ridge(problem: Problem, basis: Basis) -> BasisFit:
    """Each target with its best penalty. Up to `LANDMARKS` rows, the rows must be the centres."""
    if problem.n_rows > LANDMARKS:
        return basis.fit(problem, PENALTIES)
    return BasisFit(basis, *fit_ridge(basis.roughness, problem, PENALTIES, is_kernel=True))


def _tune(problem: Problem, centers: Floats) -> list[_Setting]:
    @cache
    def ridge(width: float) -> tuple[Floats, Floats]:
        fit = tuned_kernel_ridge(problem, kernel_basis(_KERNEL, centers, width))
        return problem.errors(fit.held_out), fit.penalties

    def best_for(target: int) -> _Setting:
        def attempt(width: float) -> tuple[float, _Setting]:
            errors, penalties = ridge(width)
            return errors[target], _Setting(width, penalties[target])

        return descend(attempt, _WIDTHS, start=3)[1]

    return [best_for(target) for target in range(problem.n_targets)]


class _Exact:
    """Every row is a centre."""

    def __init__(self, problem: Problem, basis: Basis, penalty: float) -> None:
        self._problem = problem
        scaled = problem.X * basis.metric
        self._kernel = kernel_matrix(basis.kernel, scaled, scaled)
        self._noise = penalty / problem.weights
        self._rows = np.flatnonzero(problem.measured[:, 0])
        self._factor = self._factorise(self._rows)
        self.solution = self._solve(self._rows, self._factor)

    def held_out(self) -> Floats:
        coef, intercept = self.solution
        predictions = self._kernel @ coef + intercept
        if not self._problem.folds:
            predictions[self._rows] = self._leave_one_out(predictions[self._rows])
            return predictions
        predictions[self._rows] = np.nan
        for fold in self._problem.folds:
            train = np.intersect1d(fold.train, self._rows)
            if len(train):
                coef, intercept = self._solve(train, self._factorise(train))
                predictions[fold.test] = self._kernel[fold.test] @ coef + intercept
        return predictions

    def _factorise(self, rows: Ints) -> Floats:
        is_whole = len(rows) == len(self._kernel)
        system = self._kernel.copy() if is_whole else self._kernel[np.ix_(rows, rows)]
        system.flat[:: len(rows) + 1] += self._noise[rows]
        return cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)

    def _solve(self, rows: Ints, factor: Floats) -> tuple[Floats, Floats]:
        sides = np.column_stack([np.ones(len(rows)), self._problem.Y[rows]])
        solved = cho_solve((factor, True), sides, check_finite=False)
        intercept = solved[:, 1:].sum(axis=0) / solved[:, 0].sum()
        coef = np.zeros(self._problem.Y.shape)
        coef[rows] = solved[:, 1:] - solved[:, :1] * intercept
        return coef, intercept

    def _leave_one_out(self, fitted: Floats) -> Floats:
        """The closed form, with twins left out together."""
        inverse_factor, _ = lapack.dtrtri(self._factor, lower=True)
        ones = inverse_factor.sum(axis=1) @ inverse_factor  # the inverse of the system, times 1
        diagonal = np.einsum("ij,ij->j", inverse_factor, inverse_factor) - ones**2 / ones.sum()
        leverage = 1 - self._noise[self._rows] * diagonal

        twins = self._problem.twins[self._rows]
        Y = self._problem.Y[self._rows]
        own_part = np.column_stack([np.bincount(twins, leverage * y)[twins] for y in Y.T])
        remainder = 1 - np.bincount(twins, leverage)[twins]
        return (fitted - own_part) / np.where(remainder > 1e-12, remainder, np.inf)[:, None]


class _Landmarks:
    """Sums over blocks of rows. Those of each fold give its hold-out by subtraction."""

    def __init__(self, problem: Problem, basis: Basis, penalty: float) -> None:
        self._problem, self._basis, self._penalty = problem, basis, penalty
        self._left_out: list[Moments] = []

    def held_out(self) -> Floats:
        problem, basis = self._problem, self._basis
        rows = np.arange(problem.n_rows)
        self._left_out = [self._moments(np.setdiff1d(rows, fold.train)) for fold in self._folds]
        predictions = np.full(problem.Y.shape, np.nan)
        for fold, left_out in zip(self._folds, self._left_out, strict=True):
            if problem.measured[fold.train, 0].any():
                solution = self._solve(self._everything - left_out)
                model = KernelExpansion(basis.kernel, basis.centers, basis.metric, *solution)
                predictions[fold.test] = model.predict(problem.X[fold.test])
        return predictions

    @property
    def solution(self) -> tuple[Floats, Floats]:
        return self._solve(self._everything)

    @cached_property
    def _folds(self) -> Sequence[Fold]:
        return self._problem.splits(_FOLDS)

    @cached_property
    def _everything(self) -> Moments:
        n_rows = self._problem.n_rows
        if self._left_out:
            trained = np.concatenate([fold.train for fold in self._folds])
            if (np.bincount(trained, minlength=n_rows) == len(self._folds) - 1).all():
                return sum(self._left_out[1:], self._left_out[0])
        return self._moments(np.arange(n_rows))

    def _moments(self, rows: Ints) -> Moments:
        measured = rows[self._problem.measured[rows, 0]]
        return self._basis.moments(self._problem, measured, np.float64)

    def _solve(self, moments: Moments) -> tuple[Floats, Floats]:
        return NormalEquations(moments, self._basis.roughness, np.float64).solve(self._penalty)
