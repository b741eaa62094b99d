"""How much of each member each target gets."""

import numpy as np

from mtreg.core.problem import Problem
from mtreg.numerics.arrays import Floats
from mtreg.numerics.simplex import simplex_weights

_OWN_SHARE = 0.5
_LEAST_WEIGHT = 0.01


def blend_weights(problem: Problem, held_out: Floats) -> Floats:
    """(members, targets) weights from (members, rows, targets) held-out predictions.

    A target's weights are partly its own, and partly those that suit all targets, which rest on
    more evidence.
    """
    products = np.array(
        [
            _error_products(problem, held_out[:, :, target], target)
            for target in range(problem.n_targets)
        ]
    )
    # Dividing by the root makes the sum follow aRRMSE, in which easy targets count too.
    least_errors = np.sqrt(np.einsum("jaa->ja", products).min(axis=1)) + 1e-12
    shared = simplex_weights((products / least_errors[:, None, None]).sum(axis=0))
    own = np.column_stack([simplex_weights(product) for product in products])
    weights = _OWN_SHARE * own + (1 - _OWN_SHARE) * shared[:, None]
    weights[weights < _LEAST_WEIGHT] = 0
    return weights / weights.sum(axis=0)


def _error_products(problem: Problem, held_out: Floats, target: int) -> Floats:
    """Mean products of the members' errors, and a pull to equal weights that fades with rows."""
    errors = held_out - problem.Y[:, target]
    rows = np.flatnonzero(np.isfinite(errors).all(axis=0))
    if not len(rows):
        return np.eye(len(held_out))
    errors = errors[:, rows] * np.sqrt(problem.weights[rows] / problem.weights[rows].sum())
    products = errors @ errors.T
    return products + np.diag(np.diag(products)) / len(rows)
