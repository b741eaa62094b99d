"""How much of each member each target gets."""

from collections.abc import Collection

import numpy as np

from mtreg.core.problem import Fit, Problem
from mtreg.numerics.arrays import Floats
from mtreg.numerics.simplex import simplex_weights

_OWN_SHARE = 0.5
_LEAST_WEIGHT = 0.01


def blend_weights(problem: Problem, fits: Collection[Fit]) -> Floats:
    """(members, targets) weights from the members' held-out predictions.

    A target's weights are partly its own, and partly those that suit all targets, which rest on
    more evidence.
    """
    products = np.array(
        [_error_products(problem, fits, target) for target in range(problem.n_targets)]
    )
    # Dividing by the root makes the sum follow aRRMSE, in which easy targets count too.
    least_errors = np.sqrt(np.einsum("jaa->ja", products).min(axis=1)) + 1e-12
    shared = simplex_weights((products / least_errors[:, None, None]).sum(axis=0))
    own = np.column_stack([simplex_weights(product) for product in products])
    weights = _OWN_SHARE * own + (1 - _OWN_SHARE) * shared[:, None]
    weights[weights < _LEAST_WEIGHT] = 0
    return weights / weights.sum(axis=0)


def blended_held_out(problem: Problem, fits: Collection[Fit]) -> Floats:
    held_out = np.array([fit.held_out for fit in fits])
    return np.einsum("ait,at->it", held_out, blend_weights(problem, fits))


def _error_products(problem: Problem, fits: Collection[Fit], target: int) -> Floats:
    """Mean products of the members' errors, and a pull to equal weights that fades with rows."""
    errors = np.array([fit.held_out[:, target] for fit in fits]) - problem.Y[:, target]
    rows = np.flatnonzero(np.isfinite(errors).all(axis=0))
    if not len(rows):
        return np.eye(len(fits))
    errors = errors[:, rows] * np.sqrt(problem.weights[rows] / problem.weights[rows].sum())
    products = errors @ errors.T
    own = np.diag(products)
    scatter = [np.broadcast_to(fit.scatter, problem.n_targets)[target] for fit in fits]
    return products + np.diag(own / len(rows) - np.minimum(scatter, own / 2))
