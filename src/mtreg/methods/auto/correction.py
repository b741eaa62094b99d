"""A correction of each target's prediction by the predictions of the other targets."""

from dataclasses import replace

import numpy as np

from mtreg.methods.contract.problem import Problem
from mtreg.methods.learners.basis import Basis
from mtreg.methods.learners.tuned_ridge import RidgePaths
from mtreg.numerics.arrays import Floats
from mtreg.numerics.kernels import whitener
from mtreg.predictors.primitives import Blend, Linear, Predictor

_LEAST_ROWS = 30
_MOST_TARGETS = 200
_CENTERS = 60
_LINEAR = 0.5
# These penalties are per row. They are strong, as a leave-one-out prediction carries a faint trace
# of its own row.
_PENALTIES = np.logspace(-2, 1, 7)


def correction(problem: Problem, held_out: Floats) -> Predictor | None:
    """Fit a smooth map from all targets' predictions to better ones, if held-out rows gain.

    Targets that were blended apart are drawn back to the combinations that occur together.
    """
    rows = np.flatnonzero(~np.isnan(held_out).any(axis=1))
    n_targets = problem.n_targets
    if len(rows) < _LEAST_ROWS or n_targets > _MOST_TARGETS:
        return None
    tested = problem.rows(rows)
    if problem.folds and not tested.folds:
        # These rows are one period or a few groups, on which leave-one-out would be optimistic.
        return None
    errors = replace(tested, X=held_out[rows], Y=np.nan_to_num(tested.Y - held_out[rows]))
    widths = np.full(n_targets, 1 / np.sqrt(n_targets))
    basis = Basis("gaussian", errors.sample(_CENTERS).X, widths, whitened=True, linear=_LINEAR)
    to_coef = whitener(basis.roughness)
    paths = RidgePaths(
        basis.features(errors.X) @ to_coef, errors, np.arange(len(rows)), is_kernel=False
    )
    penalties = len(rows) * _PENALTIES
    # All targets share one penalty, as each alone has too little evidence.
    path = paths.held_out(errors.Y, penalties)
    losses = [errors.loss(predictions) for predictions in path.swapaxes(0, 1)]
    if min(losses) >= errors.loss(0 * path[:, 0]):
        return None
    coef, intercept = paths.whole.solve(errors.Y, penalties[np.argmin(losses)])
    curve, line = np.split(to_coef @ coef, [len(basis.centers)])
    parts: list[Predictor] = [
        basis.expansion(curve, intercept),
        Linear(np.eye(n_targets) + _LINEAR * line, 0 * intercept),
    ]
    return Blend(parts, np.ones((2, n_targets)))
