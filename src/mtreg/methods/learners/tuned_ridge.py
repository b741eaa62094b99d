"""Ridge regression on any design, with missing targets and the penalty chosen on held-out rows."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from mtreg.methods.contract.problem import Problem
from mtreg.numerics.arrays import Floats, Ints, measured_mean
from mtreg.numerics.ridge import KernelFactors, RidgeEigenbasis

_PATH_CELLS = 2**22  # bounds rows × penalties × targets held at once
_MOST_FACTORS = 4  # more Cholesky factors than this cost as much as one eigendecomposition


class RidgeFit(NamedTuple):
    coef: Floats  # (columns of the design, targets)
    intercept: Floats
    penalties: Floats  # the one chosen for each target
    held_out: Floats  # (rows, targets), as in `Fit`


def fit_ridge(
    design: Floats, problem: Problem, penalties: Floats, *, is_kernel: bool = False
) -> RidgeFit:
    """Fit each target on its measured rows of `design`, with the best of `penalties` for it.

    The design is a feature matrix, or with `is_kernel` the kernel between the problem's rows.
    Hold-outs are the problem's folds, or else exact leave-one-out.
    """
    n_targets = problem.n_targets
    fit = RidgeFit(
        coef=np.zeros((design.shape[1], n_targets)),
        intercept=np.zeros(n_targets),
        penalties=np.full(n_targets, penalties.max()),
        held_out=np.zeros(problem.Y.shape),
    )
    for rows, columns in problem.complete_parts():
        paths = RidgePaths(design, problem, rows, is_kernel, penalties)
        n_cells = len(rows) * len(penalties) * len(columns)
        n_batches = (n_cells + _PATH_CELLS - 1) // _PATH_CELLS
        for batch in np.array_split(columns, min(n_batches, len(columns))):
            paths.fit_into(fit, batch, penalties)
    return fit


class RidgePaths:
    """The decompositions that serve all targets measured on some rows: one, and one per fold."""

    def __init__(
        self,
        design: Floats,
        problem: Problem,
        rows: Ints,
        is_kernel: bool,
        penalties: Floats | None = None,
    ) -> None:
        self.design, self.problem, self.rows, self.is_kernel = design, problem, rows, is_kernel
        self._penalties = penalties
        self.whole = self._decompose(rows)
        self.folds = []
        for fold in problem.folds:
            train, test = np.intersect1d(fold.train, rows), np.intersect1d(fold.test, rows)
            if len(train) and len(test):
                self.folds.append((train, test, self._decompose(train)))

    def fit_into(self, fit: RidgeFit, columns: Ints, penalties: Floats) -> None:
        Y = self.problem.Y[np.ix_(self.rows, columns)]
        path = self.held_out(self.problem.Y[:, columns], penalties)
        squares = ((path - Y[:, None, :]) ** 2).reshape(len(Y), -1)
        errors = measured_mean(squares, self.problem.weights[self.rows]).reshape(path.shape[1:])
        # Errors that differ only by rounding go to the larger penalty.
        best = np.argmin(errors * (1 - 1e-9 * np.log(penalties + 1e-300))[:, None], axis=0)
        coef, intercept = self.whole.solve(Y, penalties[best])

        coef_rows = self.rows if self.is_kernel else np.arange(len(coef))
        fit.coef[np.ix_(coef_rows, columns)] = coef
        fit.intercept[columns] = intercept
        fit.penalties[columns] = penalties[best]
        fit.held_out[np.ix_(self.rows, columns)] = path[:, best, np.arange(len(columns))]
        missing = np.flatnonzero(~self.problem.measured[:, columns[0]])
        fit.held_out[np.ix_(missing, columns)] = (
            self._against(missing, self.rows) @ coef + intercept
        )

    def held_out(self, Y: Floats, penalties: Floats) -> Floats:
        """Return held-out predictions as (`self.rows`, penalties, targets). Y has all the rows."""
        if not self.folds:
            duplicates = np.unique(self.problem.duplicates[self.rows], return_inverse=True)[1]
            return self.whole.leave_one_out(Y[self.rows], penalties, duplicates)
        path = np.full((len(Y), len(penalties), Y.shape[1]), np.nan)
        for train, test, solver in self.folds:
            path[test] = solver.predict_path(self._against(test, train), Y[train], penalties)
        return path[self.rows]

    def _decompose(self, rows: Ints) -> RidgeEigenbasis | KernelFactors:
        design = self.design if len(rows) == len(self.design) else self._against(rows, rows)
        weights = self.problem.weights[rows]
        if not self.is_kernel:
            return RidgeEigenbasis.of_features(design, weights)
        if self._penalties is not None and len(self._penalties) <= _MOST_FACTORS:
            with suppress(np.linalg.LinAlgError):  # a penalty lost in the kernel's rounding
                return KernelFactors(design, weights, self._penalties)
        return RidgeEigenbasis.of_kernel(design, weights)

    def _against(self, rows: Ints, training_rows: Ints) -> Floats:
        return self.design[np.ix_(rows, training_rows)] if self.is_kernel else self.design[rows]
