"""Kernel ridge regression with exact leave-one-out."""

import numpy as np

from mtreg.core.problem import Fit, Problem
from mtreg.learners.tuned_ridge import fit_ridge
from mtreg.numerics.arrays import Floats
from mtreg.numerics.kernels import kernel_matrix, mean_distance, whitener
from mtreg.numerics.search import descend
from mtreg.predictors.primitives import KernelExpansion

PENALTIES = np.logspace(-8, 3, 23)
LANDMARKS = 1000
_WIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0)


def kernel_ridge(problem: Problem, kernel: str = "gaussian") -> Fit:
    """One width for all targets and a penalty for each, all chosen on held-out rows."""
    unit = np.full(problem.n_inputs, 1 / mean_distance(problem.X))

    def attempt(width: float) -> tuple[float, Fit]:
        fit = fit_kernel(problem, kernel, unit / width)
        return problem.loss(fit.held_out), fit

    return descend(attempt, _WIDTHS, start=2)[1]


def fit_kernel(problem: Problem, kernel: str, metric: Floats) -> Fit:
    """Kernel ridge with a given metric: exact up to `LANDMARKS` rows, and Nyström above."""
    scaled = problem.X * metric
    if problem.n_rows <= LANDMARKS:
        fit = fit_ridge(kernel_matrix(kernel, scaled, scaled), problem, PENALTIES, is_kernel=True)
        return Fit(
            KernelExpansion(kernel, problem.X, metric, fit.coef, fit.intercept), fit.held_out
        )
    chosen = problem.sample_index(LANDMARKS)
    whiten = whitener(kernel_matrix(kernel, scaled[chosen], scaled[chosen]))
    fit = fit_ridge(kernel_matrix(kernel, scaled, scaled[chosen]) @ whiten, problem, PENALTIES)
    predictor = KernelExpansion(kernel, problem.X[chosen], metric, whiten @ fit.coef, fit.intercept)
    return Fit(predictor, fit.held_out)
