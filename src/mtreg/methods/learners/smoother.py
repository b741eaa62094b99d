"""One Matérn kernel and one penalty for all the components of a field.

The late components of a moving front, such as a shock, each look like noise, and a penalty of
their own would shrink them away. Together they place the front. With one linear smoother for all,
the predicted field is a weighted sum of the neighbouring runs, as in spline interpolation.
"""

from functools import cache
from typing import Any

import numpy as np

from mtreg.methods.contract.estimator import MultiTargetRegressor
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.basis import Basis
from mtreg.methods.learners.kernel import fit_kernel
from mtreg.methods.learners.metric import learned_metric
from mtreg.numerics.arrays import Floats, measured_mean
from mtreg.numerics.search import descend

MOST_EXACT_ROWS = 3000
_METRIC_ROWS, _METRIC_COMPONENTS = 200, 8
_TUNING_ROWS, _HELD_OUT_ROWS, _LANDMARKS = 800, 1000, 1200
_STRETCHES = (1 / 16, 1 / 4, 1.0, 4.0, 16.0)
_PENALTIES = (1e-10, 1e-8, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, 10.0)


class SmootherRegressor(MultiTargetRegressor):
    """Kernel ridge for a field's complete components, which contribute `variances` to it.

    Every row gets a held-out prediction, or in a long table the rows of the last fold.
    """

    def __init__(self, variances: Floats, *, cv: Any = None, random_state: Any = None) -> None:
        self.variances = variances
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = None

    def _fit(self, problem: Problem) -> Fit:
        variances = self.variances[self.target_scaler_.varies]
        leading = np.argsort(-variances)[:_METRIC_COMPONENTS]
        metric = learned_metric(problem.targets(leading), rows=_METRIC_ROWS).scales
        stretch, penalty = _tune(problem.sample(_TUNING_ROWS), metric, variances)
        if problem.n_rows <= MOST_EXACT_ROWS:
            return fit_kernel(problem, "matern", stretch * metric, np.array([penalty])).as_fit()
        hold_out = problem.last_fold(_HELD_OUT_ROWS)
        landmarks = problem.X[problem.sample_of(hold_out.train, _LANDMARKS)]
        basis = Basis("matern", np.unique(landmarks, axis=0), stretch * metric, whitened=True)
        return basis.fit_in_blocks(problem, [hold_out]).as_fit()


def field_error(errors: Floats, variances: Floats, weights: Floats) -> float:
    """Return the mean norm of a field's error over the rows whose components' errors are known."""
    norms = np.sqrt(errors**2 @ variances)
    return float(np.nan_to_num(measured_mean(norms[:, None], weights)[0]))


def _tune(problem: Problem, metric: Floats, variances: Floats) -> tuple[float, float]:
    """Return the multiple of the metric and the penalty that have the least held-out error."""

    @cache
    def attempt(stretch: float, penalty: float) -> tuple[float, tuple[float, float]]:
        fit = fit_kernel(problem, "matern", stretch * metric, np.array([penalty]))
        return field_error(fit.held_out - problem.Y, variances, problem.weights), (stretch, penalty)

    def best_penalty(stretch: float) -> tuple[float, tuple[float, float]]:
        # The error can have one minimum at interpolation and another at the level of the noise.
        starts = (0, _PENALTIES.index(1e-2))
        return min(descend(lambda one: attempt(stretch, one), _PENALTIES, at) for at in starts)

    return descend(best_penalty, _STRETCHES, start=_STRETCHES.index(1.0))[1]
