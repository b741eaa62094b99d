"""The linear members. They extrapolate, and fall back on the mean where there is no signal."""

from dataclasses import replace

import numpy as np

from mtreg.methods.auto.budget import Budget, Stages
from mtreg.methods.contract.problem import Problem
from mtreg.methods.learners.linear import linear

_ROWS = (5000, 50_000)
_LEAST_UNEVENNESS = 0.25  # the standard deviation of the logarithm of the noise's fitted size


def ridge(problem: Problem, budget: Budget) -> Stages:
    for most_rows in _ROWS:
        yield budget.fit_on_at_most(most_rows, linear, problem)
        if problem.n_rows <= most_rows:
            return


def weighted_ridge(problem: Problem, budget: Budget) -> Stages:
    """Fit ridge with less weight on the large rows, if errors grow with a row's size."""
    if budget.hold_out is not None:
        return
    squares = (linear(problem).held_out_or_fitted(problem.X) - problem.Y) ** 2
    errors = np.nan_to_num(squares / (np.nanmean(squares, axis=0) + 1e-300)).mean(axis=1)
    sizes = ((problem.X - np.median(problem.X, axis=0)) ** 2).mean(axis=1)
    design = np.column_stack([np.ones(problem.n_rows), np.log(sizes + 1e-3)])
    log_noise = design @ np.linalg.lstsq(design, np.log(errors + 1e-3) / 2)[0]
    if log_noise.std() > _LEAST_UNEVENNESS:
        # The weight is 1 / σ and not 1 / σ², as the large rows also count most in the error.
        weights = problem.weights * np.exp(-log_noise)
        yield linear(replace(problem, weights=weights / weights.mean()))
