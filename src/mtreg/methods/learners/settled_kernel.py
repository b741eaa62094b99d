"""Kernel ridge for methods that fit each target many times.

A target's width and penalty are chosen once. Each further model of it then costs one Cholesky
factorisation instead of an eigendecomposition per width, and shares the stored centres.
"""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from mtreg.base.threads import parallel_map
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.base_models import BaseModels, side_by_side
from mtreg.methods.learners.kernel import LANDMARKS, PENALTIES, kernel_basis
from mtreg.numerics.arrays import Floats, Ints
from mtreg.numerics.search import descend
from mtreg.predictors.primitives import KernelExpansion

TUNING_ROWS = 10_000
_KERNEL = "matern"
_WIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
_FOLDS = 5


class _KernelSetting(NamedTuple):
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
        for part, (_, columns) in enumerate(self.problem.complete_parts()):
            for column in columns:
                alike[part, self._settings[column]].append(column)
        groups = [np.array(columns) for columns in alike.values()]
        nothing = np.empty((self.problem.n_rows, 0))
        fits = parallel_map(lambda columns: self._fit(columns, nothing, held_out), groups)
        return side_by_side(list(fits), groups)

    def _fit(self, columns: Ints, added: Floats, held_out: bool) -> Fit:
        """Fit targets that have the same setting and were measured on the same rows."""
        width, penalty = self._settings[columns[0]]
        problem = self.problem.targets(columns).with_inputs(np.hstack([self.problem.X, added]))
        basis = kernel_basis(_KERNEL, problem.X[self._landmarks], width)
        if problem.n_rows > LANDMARKS:
            fit = basis.fit_in_blocks(problem, problem.splits(_FOLDS) if held_out else [], penalty)
        else:
            tested = problem if held_out else replace(problem, folds=[])
            fit = basis.fit(tested, np.array([penalty]))
        predictor = KernelExpansion(
            _KERNEL, self._centers, basis.metric, fit.coef, fit.intercept, added[self._landmarks]
        )
        return Fit(predictor, fit.held_out)


def _tune(problem: Problem, centers: Floats) -> list[_KernelSetting]:
    @cache
    def ridge(width: float) -> tuple[Floats, Floats]:
        fit = kernel_basis(_KERNEL, centers, width).fit(problem, PENALTIES)
        return problem.errors(fit.held_out), fit.penalties

    def best_for(target: int) -> _KernelSetting:
        def attempt(width: float) -> tuple[float, _KernelSetting]:
            errors, penalties = ridge(width)
            return errors[target], _KernelSetting(width, penalties[target])

        return descend(attempt, _WIDTHS, start=3)[1]

    return [best_for(target) for target in range(problem.n_targets)]
