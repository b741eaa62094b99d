"""Ridge regression on the inputs themselves."""

import numpy as np

from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.tuned_ridge import fit_ridge
from mtreg.predictors.primitives import Linear

PENALTIES = np.logspace(-6, 6, 37)


def linear(problem: Problem) -> Fit:
    """Fit one ridge model per target, on standardised inputs."""
    fit = fit_ridge(problem.X, problem, PENALTIES)
    return Fit(Linear(fit.coef, fit.intercept), fit.held_out)
