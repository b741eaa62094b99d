"""One Matérn kernel and one penalty for all the components of a field.

The late components of a moving front, such as a shock, each look like noise, and a penalty of
their own would shrink them away. Together they place the front. With one linear smoother for all,
the predicted field is a weighted sum of the neighbouring runs, as in spline interpolation.
"""

from functools import cache

import numpy as np

from mtreg.data.folds import Fold
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.basis import Basis
from mtreg.methods.learners.kernel import fit_kernel
from mtreg.methods.learners.metric import learned_metric
from mtreg.numerics.arrays import Floats
from mtreg.numerics.search import descend

_METRIC_ROWS, _METRIC_COMPONENTS = 200, 8
_TUNING_ROWS, _MOST_EXACT_ROWS, _LANDMARKS = 800, 3000, 1200
_STRETCHES = (1 / 16, 1 / 4, 1.0, 4.0, 16.0)
_PENALTIES = (1e-10, 1e-8, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, 10.0)


def fit_smoother(problem: Problem, variances: Floats, hold_out: Fold) -> Fit:
    """Fit components without gaps, which add these `variances` to the field.

    Every row gets a held-out prediction, or in a long table the test rows of `hold_out`.
    """
    leading = np.argsort(-variances)[:_METRIC_COMPONENTS]
    metric = learned_metric(problem.targets(leading), rows=_METRIC_ROWS).scales
    stretch, penalty = _tune(problem.sample(_TUNING_ROWS), metric, variances)
    if problem.n_rows <= _MOST_EXACT_ROWS:
        return fit_kernel(problem, "matern", stretch * metric, np.array([penalty])).as_fit()
    landmarks = problem.X[problem.sample_of(hold_out.train, _LANDMARKS)]
    basis = Basis("matern", np.unique(landmarks, axis=0), stretch * metric, whitened=True)
    return basis.fit_in_blocks(problem, [hold_out]).as_fit()


def field_error(problem: Problem, held_out: Floats, variances: Floats) -> float:
    """Return the mean over the held-out rows of the norm of the field's error."""
    norms = np.sqrt((held_out - problem.Y) ** 2 @ variances)
    is_tested = ~np.isnan(norms)
    return float(np.average(norms[is_tested], weights=problem.weights[is_tested]))


def _tune(problem: Problem, metric: Floats, variances: Floats) -> tuple[float, float]:
    """Return the multiple of the metric and the penalty that have the least held-out error."""

    @cache
    def attempt(stretch: float, penalty: float) -> tuple[float, tuple[float, float]]:
        fit = fit_kernel(problem, "matern", stretch * metric, np.array([penalty]))
        return field_error(problem, fit.held_out, variances), (stretch, penalty)

    def best_penalty(stretch: float) -> tuple[float, tuple[float, float]]:
        # The error can have one minimum at interpolation and another at the level of the noise.
        starts = (0, _PENALTIES.index(1e-2))
        return min(descend(lambda one: attempt(stretch, one), _PENALTIES, at) for at in starts)

    return descend(best_penalty, _STRETCHES, start=_STRETCHES.index(1.0))[1]
